"""A simulated federation: a configuration, resolved against its data and this machine."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch_geometric.data import Batch

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.data.batching import make_batch
from fedgraph.data.federated import FederatedData, load_federated_data
from fedgraph.data.partition.clients import ClientSplit
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError, unknown_name
from fedgraph.federation.host import ClientHost
from fedgraph.federation.method import Method
from fedgraph.federation.payload import digest
from fedgraph.models.registry import model_class
from fedgraph.ops.backend import fallback_reason, resolve_backend
from fedgraph.runs.assembly import build_method, build_task, method_settings, resolve_recipe
from fedgraph.runs.setup import Setup
from fedgraph.runs.warm_start import on_source_joints, pretrained_weights
from fedgraph.training.model_pool import Workbench
from fedgraph.training.seeding import random_stream
from fedgraph.training.task import Client, ClientData


@dataclass(frozen=True)
class Experiment:
    """Everything that a run needs. The same configuration gives the same experiment in any process.

    Attributes:
        config: With every default spelled out.
    """

    config: RunConfig
    setup: Setup
    method: Method
    client_data: list[ClientData]
    device: torch.device

    @classmethod
    def prepare(cls, config: RunConfig, device: torch.device) -> Self:
        # What can be refused without the data is refused before the data is read.
        method_settings(config)
        config.preprocess.check()
        frames = model_class(config.model.name).default_frames(config.model.size)

        data = on_source_joints(load_federated_data(config.data, config.seed), config.model)
        preprocess = config.preprocess.resolved({"frames": frames, **data.preprocess_defaults})
        if data.preprocess_defaults["flat"] and not preprocess.flat:
            log.warning(
                "The data has 2D clips, but this run uses depth. --set preprocess.flat=true drops it."
            )
        source = config.model.init_from
        model = replace(config.model, init_from=source and str(Path(source).expanduser().absolute()))
        config = replace(config, data=data.config, preprocess=preprocess, model=model)
        held = client_data(config, data)

        backend = resolve_backend(config.backend, device)
        task = build_task(config, data.layout, len(data.classes), backend)
        config = resolve_recipe(config, task, sum(not each.client.unseen for each in held))
        pretrained = pretrained_weights(config.model, task, data.classes)
        method = build_method(config, replace(task, train=config.train, pretrained=pretrained))
        setup = Setup(
            layout=data.layout,
            classes=data.classes,
            clients=[each.client for each in held],
            synthetic=data.synthetic,
            fingerprints={"clips": data.store.fingerprint, "split": _split_digest(held)}
            | ({"initial model": digest(pretrained)} if pretrained else {}),
            backend=backend,
            fallback_reason=None if config.backend == "reference" else fallback_reason(device),
            scored_with=method.scored_with,
            unseen_scored_with=method.unseen_scored_with,
            own_classes={
                each.client.name: np.unique(each.labels[each.train]).tolist()
                for each in held
                if config.train.own_classes and not each.client.unseen
            },
            shared_subjects=data.shared_subjects,
            file_layouts=data.store.file_layouts,
        )
        return cls(config, setup, method, _pooled(config, held) if method.pools_data else held, device)

    @property
    def clients(self) -> list[Client]:
        return [data.client for data in self.client_data]

    def host(self) -> ClientHost:
        """The clients' side. A client's clips are read only when a request for it is served."""
        workbench = Workbench(self.method.task, self.device, self.config.precision)
        return ClientHost(self.method, workbench, self.client_data)


def client_data(config: RunConfig, data: FederatedData) -> list[ClientData]:
    """Each client's clips, after `federation.unseen` and `federation.support_fraction`."""
    names = [split.name for split in data.clients]
    for name in config.federation.unseen:
        if name not in names:
            raise unknown_name("client in federation.unseen", name, names)
    load = partial(load_batch, data.store, Preprocessor(config.preprocess, data.layout))
    labels, subjects = data.store.labels, data.store.subjects.tolist()
    held = []
    for index, split in enumerate(data.clients):
        held.append(ClientData(*divide_clips(config, split, index), labels, subjects, load))
    if all(each.client.unseen for each in held):
        raise InputError("No client has training clips. Leave at least one out of federation.unseen.")
    return held


def divide_clips(
    config: RunConfig, split: ClientSplit, index: int
) -> tuple[Client, np.ndarray, np.ndarray, np.ndarray]:
    """The client at `index`, and its training, test and support clips."""
    train = split.train[:0] if split.name in config.federation.unseen else split.train
    share = 0 if len(train) else config.federation.support_fraction
    count = min(math.ceil(share * len(split.test)), max(len(split.test) - 1, 0))
    seed = config.data.split_seed(config.seed)
    support = np.sort(random_stream(seed, index, "support").permutation(split.test)[:count])
    test = np.setdiff1d(split.test, support)
    return Client(index, split.name, len(train), len(test)), np.sort(train), test, support


def load_batch(
    store: ClipStore, steps: Preprocessor, clips: np.ndarray, rng: np.random.Generator | None
) -> Batch:
    return make_batch(store, clips, steps, rng)


def _pooled(config: RunConfig, held: list[ClientData]) -> list[ClientData]:
    """The first client takes every training clip. Each keeps its test clips."""
    if config.train.own_classes:
        raise InputError("Pooled data has every class, so train.own_classes does not apply. Leave it out.")
    everything = np.sort(np.concatenate([data.train for data in held]))
    shares = [everything, *[everything[:0]] * (len(held) - 1)]
    return [
        replace(data, train=train, client=replace(data.client, train_clips=len(train)))
        for data, train in zip(held, shares, strict=True)
    ]


def _split_digest(held: list[ClientData]) -> str:
    clips = [(data.train.tolist(), data.test.tolist()) for data in held]
    return hashlib.sha256(repr(clips).encode()).hexdigest()
