"""A federation small enough to run hundreds of times: a tiny float64 model on Gaussian clips, in memory."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data

from fedgraph.config import FederationConfig, TrainConfig
from fedgraph.config.fields import build
from fedgraph.federation.coordinator import Coordinator
from fedgraph.federation.host import ClientHost
from fedgraph.federation.payload import decode, encode
from fedgraph.federation.runner import InProcessRunner
from fedgraph.models.base import SkeletonModel
from fedgraph.training.client import Client, ClientData
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.task import Task
from fedgraph.training.trainer import Trainer

CLASSES, INPUTS, WIDTH = 3, 6, 8
CPU = torch.device("cpu")
RECIPE = TrainConfig(rounds=3, batch_size=4, lr=0.05, schedule="step")


class ToyModel(SkeletonModel):
    presets: ClassVar = {"tiny": {"norm": True, "dropout": 0.0}}

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.embed = nn.Linear(INPUTS, WIDTH)
        # Named so that a search for "bn" or "norm" would miss it.
        self.whiten = nn.BatchNorm1d(WIDTH) if self.architecture["norm"] else nn.Identity()
        self.drop = nn.Dropout(self.architecture["dropout"])
        self.classifier = nn.Linear(WIDTH, self.num_classes)
        self.double()

    def features(self, batch):
        return self.drop(self.whiten(self.embed(batch.x)).tanh())

    def attention_heads(self, state):
        return {"embed.weight": state["embed.weight"].reshape(2, -1)}


def toy_client(index, train_clips, test_clips=6, support_clips=0, seed=None, relabel=(0, 1, 2), shift=0.3):
    """Class k lies around the k-th axis, moved by `shift` times a direction that `seed` picks."""
    rng = np.random.default_rng(index if seed is None else seed)
    count = train_clips + test_clips + support_clips
    kinds = np.arange(count) % CLASSES
    points = (
        2 * np.eye(INPUTS)[kinds] + shift * rng.normal(size=INPUTS) + 0.5 * rng.normal(size=(count, INPUTS))
    )
    labels = np.array(relabel)[kinds]

    def load(clips, rng):
        noise = 0 if rng is None else 0.01 * rng.normal(size=(len(clips), INPUTS))
        return Data(x=torch.from_numpy(points[clips] + noise), y=torch.from_numpy(labels[clips]))

    train, test, support = np.split(np.arange(count), [train_clips, train_clips + test_clips])
    client = Client(index, f"client-{index}", train_clips, test_clips)
    return ClientData(client, train, test, support, labels, [f"subject-{index}"] * count, load)


def toy_clients(*train_clips):
    return [toy_client(index, clips) for index, clips in enumerate(train_clips)]


def toy_task(norm=True, dropout=0.0, seed=0, **train):
    model = partial(ToyModel, "ntu25", CLASSES, norm=norm, dropout=dropout)
    return Task(model, replace(RECIPE, **train), seed)


def toy_trainer(task, data, round_number=1):
    return Trainer(ModelPool(task, torch.device("cpu")), data, round_number)


@dataclass
class History:
    """What a simulation went through. It is also the store of client states, kept encoded as on disk."""

    outcomes: list = field(default_factory=list)
    traffic: list = field(default_factory=list)
    models: dict = field(default_factory=dict)
    _states: dict = field(default_factory=dict)

    def client_state(self, client):
        return decode(self._states[client]) if client in self._states else {}

    def keep(self, response):
        if response.state is not None:
            self._states[response.client] = encode(response.state)
        if response.model is not None:
            self.models[response.client] = response.model

    @property
    def state(self):
        return self.outcomes[-1].state

    @property
    def record(self):
        return self.outcomes[-1].record

    def scored_weights(self, client):
        (weights,) = self.models[client]["members"]
        return weights


def simulate(method_class, clients=None, task=None, federation=None, tamper=None, device=CPU, **settings):
    """Run all of the task's rounds. `tamper(request, response)` may replace a response."""
    clients, task = clients or toy_clients(9, 14, 20), task or toy_task()
    training = sum(not data.client.unseen for data in clients)
    resolved = method_class.resolve(build(method_class.Settings, settings), task.train.rounds, training)
    # The halves are separate objects, and messages cross as bytes, as they do between machines.
    server, history = method_class(resolved, task), History()
    host = ClientHost(method_class(resolved, task), ModelPool(task, device), clients)

    def serve(request):
        response = host.serve(replace(request, message=decode(encode(request.message))))
        response = replace(response, reply=decode(encode(response.reply)))
        history.traffic.append((request, response))
        return tamper(request, response) if tamper else response

    roster = [data.client for data in clients]
    coordinator = Coordinator(server, roster, InProcessRunner(serve), federation or FederationConfig())
    state = server.initial_state(roster)
    for number in range(1, task.train.rounds + 1):
        history.outcomes.append(coordinator.run_round(number, state, history))
        state = decode(encode(history.state))
    return history


def distance(first, second):
    """The largest difference between two sets of weights with the same names."""
    assert first.keys() == second.keys()
    return max(float((first[name] - second[name]).abs().max()) for name in first)


def assert_same(first, second):
    assert distance(first, second) < 1e-10


def assert_differ(first, second):
    assert distance(first, second) > 1e-6
