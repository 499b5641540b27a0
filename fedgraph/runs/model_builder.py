"""Turns the `model` section of a configuration into a function that makes the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fedgraph.config import RunConfig
from fedgraph.config.schema import ModelConfig
from fedgraph.errors import InputError
from fedgraph.models.base import SkeletonModel
from fedgraph.models.registry import model_class
from fedgraph.skeleton import Layout

_SET_BY_THE_RUN = frozenset({"layout", "num_classes", "size", "num_frames", "num_persons", "backend"})


def model_builder(
    config: RunConfig, layout: Layout, num_classes: int, backend: str
) -> Callable[[], SkeletonModel]:
    """The function draws its weights from torch's global generator."""
    if reserved := _SET_BY_THE_RUN.intersection(config.model.architecture):
        raise InputError(f"'{min(reserved)}' is not part of model.architecture. The run sets it; remove it.")
    return partial(
        model_class(config.model.name),
        layout,
        num_classes,
        config.model.size,
        num_frames=config.preprocess.frames,
        num_persons=config.preprocess.persons,
        backend=backend,
        **config.model.architecture,
    )


def with_all_settings(model: ModelConfig) -> ModelConfig:
    """A stored `model` section, with the preset's value for each setting that a later release added."""
    preset = model_class(model.name).presets.get(model.size, {})
    return replace(model, architecture={**preset, **model.architecture})
