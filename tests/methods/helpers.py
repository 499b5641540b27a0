"""Clients, losses and views of a simulation that several methods' tests share."""

from dataclasses import replace
from functools import partial

import torch
from torch import nn

from fedgraph.training.task import Task
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import pick
from tests.federation.toy import CLASSES, RECIPE, WIDTH, ToyModel, assert_same, toy_client

PLAIN_SGD = {"momentum": 0.0, "weight_decay": 0.0}
SWAPPED = (1, 2, 0)


def two_groups(*extra):
    """Even clients label the classes one way, and odd clients another."""
    planted = [toy_client(i, 24, relabel=SWAPPED if i % 2 else (0, 1, 2), shift=0.05) for i in range(6)]
    return [*planted, *extra]


def groups_of(membership):
    """A record's membership as sorted lists of client numbers."""
    clusters = set(membership.values())
    return sorted([int(name.split("-")[1]) for name in membership if membership[name] == k] for k in clusters)


def exchanges(history, kind="train", round_number=None):
    return [
        (request, response)
        for request, response in history.traffic
        if request.kind == kind and round_number in (None, request.round_number)
    ]


def uploads(history, round_number):
    return [response.reply["model"] for _, response in exchanges(history, "train", round_number)]


def assert_same_global_models(first, second):
    for mine, theirs in zip(first.outcomes, second.outcomes, strict=True):
        assert_same(mine.state["model"], theirs.state["model"])


def assert_same_scored_models(first, second):
    assert first.models.keys() == second.models.keys()
    for client in first.models:
        assert_same(first.scored_weights(client), second.scored_weights(client))


def parameters_of(weights, task):
    return pick(weights, task.names.parameters)


class FramedModel(ToyModel):
    """Its batch norm sees several frames of each clip, as a real model's does, so one clip is a batch."""

    def features(self, batch):
        frames = torch.stack([batch.x, batch.x.roll(1, dims=1), -batch.x], dim=1)
        return self.whiten(self.embed(frames).flatten(0, 1)).tanh().view(-1, 3, WIDTH)[:, 0]


def framed_task(**train):
    return Task(partial(FramedModel, "ntu25", CLASSES), replace(RECIPE, **train), seed=0)


class Point(ToyModel):
    """A model that is only a point x in three dimensions, which it returns as every clip's logits."""

    def __init__(self):
        super().__init__("ntu25", CLASSES, norm=False)
        self.embed = nn.Identity()
        self.classifier.weight.requires_grad_(False)

    def forward(self, batch):
        return self.classifier.bias.expand(len(batch.y), -1)


POINT = "classifier.bias"


def point_task(monkeypatch, losses, **train):
    """A task in which client i minimises `losses[i](x)`, whatever its clips."""
    monkeypatch.setattr(Trainer, "criterion", lambda self, logits, _: losses[self.client.index](logits[0]))
    return Task(Point, replace(RECIPE, **PLAIN_SGD | train), seed=0)


def vector(*values):
    return torch.tensor(values, dtype=torch.float64)


def quadratic(centre, curvature=1.0):
    return lambda x: (curvature * (x - centre) ** 2).sum() / 2


def linear(gradient):
    return lambda x: (gradient * x).sum()
