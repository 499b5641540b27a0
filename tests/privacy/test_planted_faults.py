"""The checks of the guarantee must fail when the mechanism is broken."""

from dataclasses import replace

import pytest
import torch

from fedgraph.privacy import differential
from fedgraph.privacy.accounting import noise_multiplier
from fedgraph.privacy.differential import DifferentiallyPrivate
from fedgraph.privacy.fixed_point import ONE
from fedgraph.privacy.noise import SeededNoise
from tests.federation.toy import toy_task
from tests.privacy.canaries import measured_epsilon
from tests.privacy.checks import check_noise, check_sensitivity, extreme_people
from tests.privacy.toy import person, private

SIGMA = noise_multiplier(8, 1e-5, toy_task().train.rounds)


@pytest.fixture
def unclipped(monkeypatch):
    def plain_sum(updates, clip_norm, share=1):
        return (updates.sum(dim=0) * ONE / clip_norm).to(torch.int64)

    monkeypatch.setattr(differential, "clipped_sum", plain_sum)


@pytest.mark.parametrize(("unit", "clips"), [("subject", 6), ("clip", 1)])
def test_clipping_left_out(unclipped, unit, clips):
    with pytest.raises(AssertionError, match="the sum moved"):
        check_sensitivity(private(unit=unit), [extreme_people(clips)["mislabelled"]])


def test_canaries_find_clipping_left_out(unclipped):
    assert measured_epsilon(2) > 2


def test_batch_statistics_sent():
    class WithStatistics(DifferentiallyPrivate):
        def train(self, trainer, message, state):
            reply, state = super().train(trainer, message, state)
            return reply | {
                "mean": trainer.with_own_statistics(message["model"])["whiten.running_mean"]
            }, state

    with pytest.raises(AssertionError, match="leave without noise"):
        check_sensitivity(private(kind=WithStatistics), [person(9)])


def test_batch_statistics_shared_between_clips(monkeypatch):
    original = differential.clip_updates

    def with_statistics(trainer, weights, *rest):
        return original(trainer, trainer.with_own_statistics(weights), *rest)

    monkeypatch.setattr(differential, "clip_updates", with_statistics)
    with pytest.raises(AssertionError, match="the sum moved"):
        check_sensitivity(private(unit="clip"), [person(9, clips=1, scale=100)])


def test_subjects_start_from_a_state_that_all_of_them_trained():
    class SharedState(DifferentiallyPrivate):
        def exact_sum(self, trainer, message, state):
            shared = dict.fromkeys(trainer.data.subjects, state.get("own", {}))
            return super().exact_sum(trainer, message, {"subjects": shared})

    with pytest.raises(AssertionError, match="the sum moved"):
        check_sensitivity(private("moon", kind=SharedState), extreme_people(6).values())


@pytest.mark.parametrize("same", [{"round_number": 1}, {"client": "any"}])
def test_noise_reused(same):
    class Reused(SeededNoise):
        def key_for(self, release):
            return super().key_for(replace(release, **same))

    with pytest.raises(AssertionError, match="noise is reused"):
        check_noise(private(noise=Reused(0)), SIGMA, rounds=3)


def test_a_share_of_the_noise_without_secure_aggregation():
    with pytest.raises(AssertionError, match="the deviation is wrong"):
        check_noise(private(secure_aggregation=True, min_contributors=2), SIGMA, rounds=3)
