"""Loads a run's configuration, and fills in the defaults that depend on its method, model and data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fedgraph.config import RunConfig, load_config
from fedgraph.config.fields import build
from fedgraph.config.loading import Settings, read_config
from fedgraph.errors import InputError
from fedgraph.methods.registry import method_class
from fedgraph.models.registry import model_class
from fedgraph.privacy.coverage import check_privacy, public_defaults, resolve_privacy
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.stored_plugins import announce_config
from fedgraph.training.client import Client
from fedgraph.training.schedule import rounds_for


def load_run_config(
    config: str | os.PathLike[str] | None = None, settings: Settings | None = None, **options: Any
) -> RunConfig:
    """`load_config`, which also knows which methods exist and which of them need SGD."""
    # The file may be that of someone else's run.
    if config and RunFolder(Path(config).expanduser().parent).started:
        announce_config(
            Path(config), read_config(config), chosen=[options.get("method"), options.get("model")]
        )
    return load_config(
        config,
        settings,
        check_method=method_class,
        needs_sgd=lambda name: method_class(name).needs_plain_sgd,
        **options,
    )


def method_settings(config: RunConfig) -> object:
    """The chosen method's own settings, checked."""
    values = {key: value for key, value in config.method.items() if key != "name"}
    return build(method_class(str(config.method["name"])).Settings, values, prefix="method.")


def check_config(config: RunConfig) -> None:
    """Refuse what can be refused before any data is read."""
    method_settings(config)
    check_privacy(config)
    model_class(config.model.name).default_frames(config.model.size)
    name, train = config.method["name"], config.train
    changes = {
        "train.optimizer=sgd": train.optimizer != "sgd",
        "train.keep_optimizer_state=false": train.keep_optimizer_state and train.optimizer == "sgd",
        "train.clip_norm=null": train.clip_norm is not None,
    }
    if method_class(name).needs_plain_sgd and any(changes.values()):
        remedy = " ".join(f"--set {change}" for change, needed in changes.items() if needed)
        raise InputError(
            f"The equations of {name} hold only for plain SGD, without clipping or momentum from an earlier "
            f"round. Use {remedy}, or choose another method."
        )


def resolve_config(
    config: RunConfig, clients: Sequence[Client], preprocess_defaults: Mapping[str, Any]
) -> RunConfig:
    """`config` with its defaults spelled out, so that it means the same in a later release."""
    name, train, source = config.method["name"], config.train, config.model.init_from
    if train.target_steps is not None:
        train = replace(train, rounds=rounds_for(train.target_steps, train, clients), target_steps=None)
    training_clients = sum(not client.unseen for client in clients)
    settings = method_class(name).resolve(method_settings(config), train.rounds, training_clients)
    frames = model_class(config.model.name).default_frames(config.model.size)
    decay_end = train.decay_end or (train.rounds if train.schedule == "cosine" else None)
    return replace(
        config,
        method={"name": name, **asdict(settings)},
        model=replace(config.model, init_from=source and str(Path(source).expanduser().absolute())),
        preprocess=config.preprocess.resolved(
            {"frames": frames, **public_defaults(config, preprocess_defaults)}
        ),
        train=replace(train, decay_end=decay_end),
        privacy=resolve_privacy(config, clients),
    )
