"""Picks from `configs/defaults.yaml` the defaults that apply to a run."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from fedgraph.config.data import DataConfig
from fedgraph.config.fields import flatten
from fedgraph.config.schema import ModelConfig
from fedgraph.paths import bundled_dir
from fedgraph.yaml_text import read_yaml

# A value of one of these was chosen for SGD, unless the optimiser was chosen too.
_SGD_KEYS = ("train.lr", "train.momentum", "train.nesterov")
# These have one entry per block, so a default for one cannot go with a chosen value of another.
_BLOCK_KEYS = tuple(f"model.architecture.{key}" for key in ("widths", "strides", "depths"))


@cache
def _document() -> dict[str, Any]:
    """Parsing it takes half the time of loading a configuration."""
    return read_yaml(bundled_dir("configs") / "defaults.yaml")


def default_values(chosen: Mapping[str, Any], needs_sgd: Callable[[str], bool]) -> dict[str, Any]:
    """The defaults under dotted keys, for a run with the `chosen` values under dotted keys."""
    document = deepcopy(_document())
    version = document.get(f"version {chosen['defaults_version']}", {})
    dataset = str(chosen.get("data.dataset", DataConfig.dataset))
    names = [dataset] if dataset == "demo" else ["real data", dataset]
    names += ["correctness"] if chosen.get("data.target") == "correctness" and dataset == "irds" else []
    names += ["background"] if chosen.get("data.background") else []
    names += ["private"] if chosen.get("privacy.epsilon") is not None else []
    sections = [version.get(name, {}) for name in names]
    defaults: dict[str, Any] = {}
    by_size: dict[str, Any] = {}
    for section in sections:
        by_size |= section.pop("sizes", {})
        defaults |= flatten(section)

    values = {"model.name": ModelConfig.name, "model.size": ModelConfig.size, **defaults, **chosen}
    defaults |= flatten(by_size.get(f"{values['model.name']}/{values['model.size']}", {}))
    if any(key in chosen for key in _BLOCK_KEYS):
        defaults = {key: value for key, value in defaults.items() if key not in _BLOCK_KEYS}
    if "train.rounds" in chosen:
        defaults.pop("train.target_steps", None)

    if any(key in chosen for key in _SGD_KEYS) or needs_sgd(str(chosen.get("method.name", "fedavg"))):
        defaults["train.optimizer"] = "sgd"
    if (defaults | dict(chosen)).get("train.optimizer") == "adamw":
        defaults |= flatten(document["adamw"])
    return defaults
