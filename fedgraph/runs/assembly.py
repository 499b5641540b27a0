"""From a configuration to a model and a method. No data is needed here."""

import re
from dataclasses import asdict, replace
from functools import partial

import torch

from fedgraph.config import RunConfig
from fedgraph.config.fields import build
from fedgraph.errors import InputError
from fedgraph.federation.method import Method
from fedgraph.federation.payload import Weights
from fedgraph.methods.registry import method_class
from fedgraph.models.registry import model_class
from fedgraph.skeleton import Layout
from fedgraph.training.task import Task


def resolve_device(requested: str) -> torch.device:
    if requested == "auto":
        return torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", requested):
        raise InputError(f"Unknown device '{requested}'. Choose auto, cpu, cuda or cuda:N.")
    if requested == "cpu":
        return torch.device("cpu")
    index = int(requested.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise InputError(
            f"There is no '{requested}': torch sees {torch.cuda.device_count()} GPUs. Use --device cpu."
        )
    return torch.device("cuda", index)


def method_settings(config: RunConfig) -> object:
    """The chosen method's own settings, checked."""
    values = {key: value for key, value in config.method.items() if key != "name"}
    return build(method_class(str(config.method["name"])).Settings, values, prefix="method.")


def build_task(
    config: RunConfig, layout: Layout, num_classes: int, backend: str, pretrained: Weights | None = None
) -> Task:
    """`backend` is `auto`, `reference`, or a resolved name such as `fused-cpu`."""
    model = model_class(config.model.name)
    if reserved := {"layout", "num_classes", "size", "num_frames", "num_persons", "backend"}.intersection(
        config.model.architecture
    ):
        raise InputError(f"'{min(reserved)}' is not part of model.architecture. The run sets it; remove it.")
    build_model = partial(
        model,
        layout,
        num_classes,
        config.model.size,
        num_frames=config.preprocess.frames,
        num_persons=config.preprocess.persons,
        backend=backend.partition("-")[0],
        **config.model.architecture,
    )
    return Task(build_model, config.train, config.seed, pretrained)


def build_method(config: RunConfig, task: Task) -> Method:
    return method_class(config.method["name"])(method_settings(config), task)


def resolve_recipe(config: RunConfig, task: Task, training_clients: int) -> RunConfig:
    """`config`, with presets and schedules spelled out, so that it means the same in a later release."""
    name, rounds = config.method["name"], config.train.rounds
    settings = method_class(name).resolve(method_settings(config), rounds, training_clients)
    decay_end = config.train.decay_end or (rounds if config.train.schedule == "cosine" else None)
    return replace(
        config,
        method={"name": name, **asdict(settings)},
        model=replace(config.model, architecture=task.template.architecture),
        train=replace(config.train, decay_end=decay_end),
    )
