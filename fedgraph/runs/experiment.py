"""A simulated federation: a configuration, resolved against its data and this machine."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.data.federated import load_federated_data
from fedgraph.errors import InputError
from fedgraph.federation.host import ClientHost
from fedgraph.methods.registry import method_class
from fedgraph.privacy.coverage import clients_of_subjects
from fedgraph.runs.assembly import Backend, Run, assemble
from fedgraph.runs.clients import client_data, divide_all_clips, own_classes, subjects_of
from fedgraph.runs.configuration import check_config, resolve_config
from fedgraph.runs.setup import DataDescription
from fedgraph.runs.warm_start import on_source_joints
from fedgraph.training.client import Client, ClientData
from fedgraph.training.model_pool import ModelPool


@dataclass(frozen=True)
class Experiment(Run):
    """A run with all its clients' clips. The same configuration gives the same experiment in any process."""

    client_data: list[ClientData]
    device: torch.device

    @classmethod
    def prepare(cls, config: RunConfig, device: torch.device) -> Self:
        check_config(config)
        data = on_source_joints(load_federated_data(config.data, config.seed), config.model)
        divided = divide_all_clips(config, data.clients)
        clients = [clips.client for clips in divided]
        config = resolve_config(replace(config, data=data.config), clients, data.preprocess_defaults)
        if data.preprocess_defaults["flat"] and not config.preprocess.flat:
            log.warning(
                "The data has 2D clips, but this run uses depth. --set preprocess.flat=true drops it."
            )
        held = client_data(config, data.store, divided)
        description = DataDescription(
            layout=data.layout,
            classes=data.classes,
            clients=clients,
            synthetic=data.synthetic,
            fingerprints={"clips": data.store.fingerprint, "split": _split_digest(held)},
            own_classes=own_classes(config, held),
            shared_subjects=data.shared_subjects,
            file_layouts=data.store.file_layouts,
            bodies=data.bodies(),
            duplicates=data.duplicates.tolist(),
            warnings=data.notices,
            subjects=subjects_of(data.store, held),
        )
        held = _pooled(config, held) if method_class(config.method["name"]).pools_data else held
        backend = Backend.on(device, config.backend, config.precision)
        run = assemble(config, description, backend, clients_of=clients_of_subjects(config.privacy, held))
        return cls(run.config, run.setup, run.method, held, device)

    @property
    def clients(self) -> list[Client]:
        return [data.client for data in self.client_data]

    def host(self) -> ClientHost:
        """The clients' side. A client's clips are read only when a request for it is served."""
        pool = ModelPool(self.method.task, self.device, self.config.precision)
        return ClientHost(self.method, pool, self.client_data)


def _pooled(config: RunConfig, held: list[ClientData]) -> list[ClientData]:
    """The first client takes every training clip. Each keeps its test clips."""
    if config.train.own_classes:
        raise InputError("Pooled data has every class, so train.own_classes does not apply. Leave it out.")
    everything = np.sort(np.concatenate([data.train for data in held]))
    shares = [everything, *[everything[:0]] * (len(held) - 1)]
    people = sum(data.subject_count for data in held)
    return [
        replace(
            data,
            train=train,
            subject_count=people if len(train) else 0.0,
            client=replace(data.client, train_clips=len(train)),
        )
        for data, train in zip(held, shares, strict=True)
    ]


def _split_digest(held: list[ClientData]) -> str:
    clips = [(data.train.tolist(), data.test.tolist()) for data in held]
    return hashlib.sha256(repr(clips).encode()).hexdigest()
