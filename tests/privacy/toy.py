"""Toy clients of several subjects, and methods under a privacy setting."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from fedgraph.config import FederationConfig, RunConfig
from fedgraph.config.privacy import PrivacyConfig
from fedgraph.errors import InputError
from fedgraph.federation.contributors import ContributorRule
from fedgraph.federation.coordinator import Coordinator
from fedgraph.federation.host import ClientHost
from fedgraph.federation.runner import InProcessRunner
from fedgraph.methods.registry import METHODS
from fedgraph.privacy.coverage import check_privacy
from fedgraph.privacy.differential import DifferentiallyPrivate
from fedgraph.privacy.noise import SeededNoise
from fedgraph.training.client import Client, ClientData
from fedgraph.training.model_pool import ModelPool
from tests.federation.toy import CLASSES, CPU, INPUTS, History, toy_task


def accepted(**privacy):
    """The built-in methods that may run with these settings."""
    names = []
    for name in METHODS:
        config = RunConfig(method={"name": name}, privacy=PrivacyConfig(**privacy))
        try:
            check_privacy(config)
        except InputError:
            continue
        names.append(name)
    return names


def person(seed, clips=6, scale=1.0):
    """One subject's points and labels."""
    labels = np.arange(clips) % CLASSES
    noise = np.random.default_rng(seed).normal(size=(clips, INPUTS))
    return scale * (2 * np.eye(INPUTS)[labels] + noise / 2), labels


def client_of(people, index=0):
    """A client with the training clips of `people`, by subject id. Augmentation draws for every clip."""
    points, labels = (np.concatenate(part) for part in zip(*people.values(), strict=True))
    subjects = [name for name, (_, own) in people.items() for _ in own]

    def load(clips, rng):
        noise = 0 if rng is None else rng.normal(size=(len(clips), INPUTS)) / 2
        return Data(x=torch.from_numpy(points[clips] + noise), y=torch.from_numpy(labels[clips]))

    clips = np.arange(len(labels))
    client = Client(index, f"client-{index}", len(clips), 0)
    return ClientData(client, clips, clips[:0], clips[:0], labels, subjects, load)


def plain(name, task):
    return METHODS[name](METHODS[name].Settings(), task)


def private(name="fedavg", task=None, noise=None, clients_of=None, kind=DifferentiallyPrivate, **privacy):
    section = replace(PrivacyConfig(epsilon=8, clip_norm=1e-3, min_contributors=3), **privacy)
    return kind(plain(name, task or toy_task()), section, noise or SeededNoise(0), clients_of=clients_of)


def host_of(method, clients):
    return ClientHost(method, ModelPool(method.task, CPU), clients)


def run(method, clients, minimum=None, tamper=lambda request, response: response, **federation):
    """All of the task's rounds."""
    host, history, roster = host_of(method, clients), History(), [data.client for data in clients]

    def serve(request):
        history.traffic.append((request, host.serve(request)))
        return tamper(*history.traffic[-1])

    rule, runner = ContributorRule(minimum), InProcessRunner(serve)
    coordinator = Coordinator(method, roster, runner, FederationConfig(**federation), contributors=rule)
    state = method.initial_state(roster)
    for number in range(1, method.task.train.rounds + 1):
        history.outcomes.append(coordinator.run_round(number, state, history))
        state = history.state
    return history


def quick_for(quick, names):
    """`names` as parameters, of which all but `quick` are slow tests."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]
