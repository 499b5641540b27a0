"""Adding one subject or clip, however extreme, moves what a client sends by no more than the bound."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from fedgraph.data.batching import collate
from fedgraph.models.linear import MotionLinear
from fedgraph.privacy.fixed_point import ONE
from fedgraph.privacy.unit_updates import clip_updates, clipped_sum
from fedgraph.skeleton import get_layout
from fedgraph.training.task import Task
from tests.federation.toy import RECIPE, toy_task, toy_trainer
from tests.privacy.canaries import measured_epsilon
from tests.privacy.checks import check_sensitivity, extreme_people
from tests.privacy.toy import accepted, client_of, person, private, quick_for


@pytest.mark.parametrize("name", quick_for({"fedavg", "moon"}, accepted(epsilon=8)))
def test_one_subject(name):
    # A single clip is too few for the toy model's batch norm, so that subject's training fails.
    extras = [*extreme_people(6).values(), person(9, clips=1), person(9, clips=24)]
    moved = check_sensitivity(private(name, toy_task(dropout=0.2)), extras)
    assert moved == pytest.approx(0 if name == "local" else 1, abs=1e-4)


@pytest.mark.parametrize("name", quick_for({"fedavg"}, accepted(epsilon=8, unit="clip")))
def test_one_clip(name):
    moved = check_sensitivity(private(name, toy_task(dropout=0.2), unit="clip"), extreme_people(1).values())
    assert moved == pytest.approx(0 if name == "local" else 1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "train",
    [
        {"optimizer": "adamw", "keep_optimizer_state": True},
        {"class_weights": "balanced", "mixup": 0.5, "local_epochs": 2},
        {"own_classes": True},
    ],
)
def test_training_options_see_only_the_one_subject(train):
    points, _ = person(9)
    extras = [(points, np.array([0, 0, 0, 0, 0, 1]))]
    assert check_sensitivity(private("apfl", toy_task(**train)), extras) > 0.99


def test_someone_at_several_clients_has_a_share_of_the_bound_at_each():
    moved = check_sensitivity(private(clients_of={"added": 4}), [person(9)])
    assert moved == pytest.approx(1 / 4, abs=1e-4)


def test_short_updates_are_kept_and_rounding_lengthens_none():
    rows = (
        torch.randn(50, 7, generator=torch.Generator().manual_seed(0)) * torch.logspace(-2, 30, 50)[:, None]
    )
    lengths = torch.stack([clipped_sum(row[None], 2.0).double().norm() / ONE for row in rows])
    assert lengths.max() <= 1
    torch.testing.assert_close(lengths, (rows.double().norm(dim=1) / 2).clamp(max=1), atol=1e-6, rtol=0)


def test_the_linear_models_shortcut_gives_each_clips_own_gradient():
    class Subclass(MotionLinear):
        """It takes the general path, with one backward pass for each clip."""

    layout, data = get_layout("coco17"), client_of({"only": person(0)})
    clips = np.random.default_rng(0).normal(size=(6, 1, 8, 17, 3)).astype(np.float32)
    data = replace(data, load=lambda at, rng: collate(clips[at], layout, data.labels[at]))
    shape = MotionLinear(layout, 3).classifier.weight.shape
    weights = {"classifier.weight": torch.randn(shape, generator=torch.Generator().manual_seed(0)) / 8}
    trainers = (
        toy_trainer(Task(partial(kind, layout, 3), RECIPE, 0), data) for kind in (MotionLinear, Subclass)
    )
    short, general = (torch.cat([*clip_updates(each, weights, list(weights), 0.1)]) for each in trainers)
    assert short.norm(dim=1).min() > 0.01
    torch.testing.assert_close(short, general.float())


@pytest.mark.parametrize("epsilon", [2, 8])
def test_canaries_find_some_leak_and_no_more_than_epsilon(epsilon):
    assert 0.2 < measured_epsilon(epsilon) < epsilon
