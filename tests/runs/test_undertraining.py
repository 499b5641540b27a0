import math

import pytest
import torch
import torch.nn.functional as F

from fedgraph.runs.undertraining import last_training_loss, remaining_loss
from fedgraph.training.client import Client
from tests.releases.stored import command
from tests.runs.toy import summary_of, toy_arguments, write_recordings


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_scale_runs_from_the_best_fit_to_guessing(smoothing):
    best = (torch.eye(5) * (1 - smoothing) + smoothing / 5 + 1e-12).log()
    loss = float(F.cross_entropy(best, torch.arange(5), label_smoothing=smoothing))
    assert remaining_loss(loss, 5, smoothing) == pytest.approx(0, abs=1e-5)
    assert remaining_loss(math.log(5), 5, smoothing) == pytest.approx(1)
    assert remaining_loss(0.0, 1, smoothing) == 0


def test_the_last_round_with_a_loss_counts_by_clips():
    clients = [Client(0, "a", 10, 1), Client(1, "b", 30, 1)]
    records = [{"train": {"a": {"loss": 1.0}, "b": {"loss": 3.0}}}, {"train": {}}]
    assert last_training_loss(records, clients) == 2.5
    assert last_training_loss(records[1:], clients) is None


@pytest.mark.parametrize(("rounds", "undertrained"), [(1, True), (25, False)])
def test_a_run_says_when_it_ends_undertrained(tmp_path, rounds, undertrained):
    recordings, out = write_recordings(tmp_path / "clips"), tmp_path / "run"
    more = ("--rounds", rounds, "--set", "train.lr=0.1", "--set", "federation.score_every=100")
    printed = command(*toy_arguments(recordings, out, "fedavg", *more))
    assert summary_of(out)["undertrained"] is undertrained
    assert ("undertrained" in " ".join(printed.split())) is undertrained
