"""Builds a run from a configuration and a description of its data.

A simulation, a coordinator of real sites and each site all use `assemble`, so they build the same run.
"""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
import torch_geometric

from fedgraph.config import RunConfig
from fedgraph.federation.method import Method
from fedgraph.federation.payload import digest
from fedgraph.methods.registry import method_class
from fedgraph.ops.backend import fallback_reason, resolve_backend
from fedgraph.privacy.noise import NoiseSource
from fedgraph.runs.configuration import method_settings
from fedgraph.runs.model_builder import model_builder
from fedgraph.runs.protection import protected
from fedgraph.runs.setup import DataDescription, Setup
from fedgraph.runs.warm_start import pretrained_weights
from fedgraph.training.task import Task, seeded_model
from fedgraph.training.weights import Weights


@dataclass(frozen=True)
class Backend:
    """The operators that a run uses.

    Attributes:
        name: What the clients train on, such as `fused-cpu`.
        local: What this process builds its models with. A coordinator runs no model, so it needs no kernel.
    """

    name: str
    fallback_reason: str | None = None
    local: str = "reference"

    @classmethod
    def on(cls, device: torch.device, requested: str, precision: str) -> Self:
        name = resolve_backend(requested, device, precision)
        reason = None if requested == "reference" else fallback_reason(device, precision)
        return cls(name, reason, name.partition("-")[0])


@dataclass(frozen=True)
class Run:
    """A run that is ready to train. It holds no clips."""

    config: RunConfig
    setup: Setup
    method: Method


def assemble(
    config: RunConfig,
    data: DataDescription,
    backend: Backend,
    pretrained: Weights | None = None,
    noise: NoiseSource | None = None,
    clients_of: Mapping[str, int] | None = None,
) -> Run:
    """The run of a configuration that has been through `resolve_config`.

    Args:
        pretrained: The initial weights at a site, which cannot read `model.init_from` itself.
        noise: A site's own source of noise for differential privacy.
        clients_of: What `clients_of_subjects` gives for the clients that this process holds.
    """
    build_model = model_builder(config, data.layout, len(data.classes), backend.local)
    described = {entry.name: getattr(data, entry.name) for entry in fields(DataDescription)}
    if config.model.init_from is not None:
        untrained = seeded_model(build_model, config.seed, "initial")
        pretrained = pretrained_weights(
            config.model.init_from, config.model.init_client, untrained, data.classes
        )
        described["fingerprints"] = data.fingerprints | {"initial model": digest(pretrained)}
    task = Task(build_model, config.train, config.seed, pretrained)
    method = method_class(config.method["name"])(method_settings(config), task)
    config = replace(config, model=replace(config.model, architecture=task.template.architecture))
    method = protected(method, config, described["fingerprints"], noise, clients_of)
    setup = Setup(
        **described,
        backend=backend.name,
        fallback_reason=backend.fallback_reason,
        scored_with=method.scored_with,
        unseen_scored_with=method.unseen_scored_with,
        libraries={
            "Python": platform.python_version(),
            "PyTorch": str(torch.__version__),
            "PyTorch Geometric": torch_geometric.__version__,
            "NumPy": np.__version__,
        },
    )
    return Run(config, setup, method)
