"""Every method on both real backbones, made as small as they can be."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from fedgraph.data.batching import collate
from fedgraph.methods.registry import METHODS
from fedgraph.models import STGAT, FreqMixFormer
from fedgraph.training.client import Client, ClientData
from fedgraph.training.task import Task
from tests.federation.toy import CLASSES, RECIPE, distance, simulate
from tests.models.clips import chain

FRAMES, LAYOUT = 4, chain(5)
BACKBONES = {
    "stgat": partial(STGAT, embedding=8, widths=[8], strides=[1], heads=2),
    "freqmixformer": partial(FreqMixFormer, widths=[40], depths=[1]),
}
#: Settings under which the later phases of a method train in round 2.
EARLY = {
    "fedclar": {"cluster_round": 1, "clusters": 2},
    "cf-stgat": {"interval": 1},
    # Of two models, all three clients may well choose the first, which is FedAvg's.
    "ifca": {"clusters": 4},
}
both_backbones = pytest.mark.parametrize("backbone", BACKBONES)


def client(index, train_clips):
    count = train_clips + 2
    labels = (np.arange(count) + index) % CLASSES
    clips = np.random.default_rng(index).normal(size=(count, 1, FRAMES, LAYOUT.num_joints, 3))
    clips = (clips + np.eye(3)[labels, None, None, None]).astype(np.float32)
    train, test, support = np.split(np.arange(count), [train_clips, count])
    load = lambda chosen, rng: collate(clips[chosen], LAYOUT, labels[chosen])  # noqa: E731
    return ClientData(
        Client(index, str(index), train_clips, 2), train, test, support, labels, "s" * count, load
    )


@cache
def run(backbone, name, **settings):
    model = partial(BACKBONES[backbone], LAYOUT, CLASSES, num_frames=FRAMES, num_persons=1)
    task = Task(model, replace(RECIPE, rounds=2), seed=0)
    clients = [client(0, 8), client(1, 4), client(2, 4)]
    return simulate(METHODS[name], clients, task, **EARLY.get(name, {}) | settings)


# Centralized is FedAvg on clips that the run has pooled, which tests/runs/test_launch.py covers.
@both_backbones
@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("fedavg", "centralized")])
def test_it_trains_and_differs_from_fedavg_by_more_than_rounding(backbone, name):
    ours, fedavg = run(backbone, name), run(backbone, "fedavg")
    assert not any(outcome.record["rejected"] for outcome in ours.outcomes)
    assert len(ours.record["test"]["clients"]) == 3
    parameters = [key for key in fedavg.scored_weights(0) if "running" not in key and "tracked" not in key]
    mine, theirs = ({key: each.scored_weights(0)[key] for key in parameters} for each in (ours, fedavg))
    assert distance(mine, theirs) > 5e-6


@both_backbones
@pytest.mark.parametrize("name", ["fedprox", "moon"])
def test_mu_zero_gives_fedavgs_test_loss(backbone, name):
    loss = run(backbone, "fedavg").record["test"]["loss"]
    assert run(backbone, name, mu=0).record["test"]["loss"] == pytest.approx(loss, rel=1e-6)
