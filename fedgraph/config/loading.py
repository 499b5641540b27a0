"""Merges the layers of a configuration: the defaults, a recipe or file, flags, then `--set`."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from fedgraph.config.defaults import default_values
from fedgraph.config.fields import build, flatten
from fedgraph.config.schema import DEFAULTS_VERSION, FORMAT_VERSION, RunConfig
from fedgraph.console import log
from fedgraph.errors import InputError, unknown_name
from fedgraph.paths import bundled_dir
from fedgraph.yaml_text import parse_yaml, read_yaml

Values = dict[str, Any]
Settings = Iterable[str] | Mapping[str, Any]

_OPTIMISER_KEYS = ("train.lr", "train.weight_decay", "train.warmup_rounds", "train.keep_optimizer_state")

FLAG_KEYS = {
    "method": "method.name",
    "model": "model.name",
    "size": "model.size",
    "dataset": "data.dataset",
    "data": "data.path",
    "layout": "data.layout",
    "clients_by": "data.clients_by",
    "clients": "data.clients",
    "split": "data.split",
    "rounds": "train.rounds",
    "batch_size": "train.batch_size",
    **{key: key for key in ("seed", "device", "precision", "backend", "workers", "threads")},
}


def load_config(
    config: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
    *,
    base: Values | None = None,
    required: Collection[str] = (),
    check_method: Callable[[str], object] = lambda name: None,
    needs_sgd: Callable[[str], bool] = lambda name: False,
    **flags: Any,
) -> RunConfig:
    """The checked configuration.

    Args:
        config: A recipe's name, or a YAML file.
        settings: `KEY=VALUE` strings, or a mapping from dotted keys to values.
        base: Values below all of those, such as a stored run's.
        required: Flags that must be given in some layer.
        check_method: Raises an InputError for a name in `methods` that is not a method's.
        needs_sgd: Whether the method of that name must default to SGD.
        **flags: The command's options, by the names in `FLAG_KEYS`. None means not given.
    """
    stored = map(_with_defaults_version, [base or {}, read_config(config) if config else {}])
    layers = [{"defaults_version": DEFAULTS_VERSION}, *stored, _flag_layer(flags), *_set_layers(settings)]
    chosen = reduce(_overlay, layers)
    flat = flatten(chosen)
    for flag in required:
        if flat.get(FLAG_KEYS[flag]) is None:
            raise InputError(f"No {flag} was chosen. Try: fedgraph run --method apfl --dataset demo")
    for name in _method_sections(chosen):
        check_method(name)
    defaults = _nested(default_values(flat, needs_sgd))
    return build(RunConfig, _with_method_section(_merge(defaults, chosen)))


def is_chosen(
    key: str, config: str | os.PathLike[str] | None, settings: Settings | None, **flags: Any
) -> bool:
    """Whether these arguments of `load_config` give `key` a value, even if that is its default."""
    layers = [read_config(config) if config else {}, _flag_layer(flags), *_set_layers(settings)]
    return any(key in flatten(layer) for layer in layers)


def recipe_names() -> list[str]:
    return sorted(path.stem for path in bundled_dir("configs").glob("*.yaml") if path.stem != "defaults")


def read_config(config: str | os.PathLike[str]) -> Values:
    """The values in a recipe or a YAML file, over those of the recipe that it `extends`."""
    path = Path(config).expanduser()
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no config file {path}. Check the path given to --config.")
        path = _recipe_path(str(config))
    values = read_yaml(path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines, such as `seed: 1`.")
    if values.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {values['format_version']}, and this fedgraph reads "
            f"{FORMAT_VERSION}. Upgrade fedgraph."
        )
    parent = values.pop("extends", None)
    own = _nested(values)
    return _overlay(read_config(_recipe_path(parent)), own) if parent else own


def _with_defaults_version(layer: Values) -> Values:
    """A stored configuration has a `format_version`. If it names no defaults, release 0.1 wrote it."""
    return {"defaults_version": 1} | layer if "format_version" in layer else layer


def _nested(flat: Mapping[str, Any]) -> Values:
    return reduce(_merge, (_nest(key, value) for key, value in flat.items()), {})


def _recipe_path(name: str) -> Path:
    if name not in recipe_names():
        raise unknown_name("recipe", name, recipe_names())
    return bundled_dir("configs") / f"{name}.yaml"


def _flag_layer(flags: Mapping[str, Any]) -> Values:
    layer: Values = {}
    for flag, value in flags.items():
        if flag not in FLAG_KEYS:
            raise unknown_name("option", flag, FLAG_KEYS)
        if value is not None:
            layer = _merge(layer, _nest(FLAG_KEYS[flag], value))
    return layer


def _set_layers(settings: Settings | None) -> Iterable[Values]:
    if isinstance(settings, Mapping):
        yield from (_nest(key, value) for key, value in settings.items())
        return
    for assignment in [settings] if isinstance(settings, str) else settings or ():
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write it as KEY=VALUE, such as --set train.lr=0.1")
        yield _nest(key.strip(), _parse_value(text.strip(), f"--set {assignment}"))


def _parse_value(text: str, source: str) -> Any:
    """YAML for lists and single words. Any other text, such as a path with a `#`, stays as typed."""
    is_yaml = text.startswith(("[", "{", '"', "'")) or all(c.isalnum() or c in "._+-" for c in text)
    return parse_yaml(text, source) if is_yaml else text


def _nest(dotted_key: object, value: Any) -> Values:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, type):
        value = f"{value.__module__}:{value.__qualname__}"
    if dotted_key in ("method", "model") and isinstance(value, str):
        value = {"name": value}
    for key in reversed(str(dotted_key).split(".")):
        value = {key: value}
    return value


def _merge(lower: Values, upper: Values) -> Values:
    merged = dict(lower)
    for key, value in upper.items():
        both_nested = isinstance(value, dict) and isinstance(lower.get(key), dict)
        merged[key] = _merge(lower[key], value) if both_nested else value
    return merged


def _overlay(lower: Values, upper: Values) -> Values:
    """Merge, dropping the settings of a method, a model or an optimiser that `upper` replaces."""
    old, new = flatten(lower), flatten(upper)
    for choice, dependents in (
        ("method.name", "method."),
        ("model.name", "model.architecture."),
        ("model.size", "model.architecture."),
        ("train.optimizer", _OPTIMISER_KEYS),
    ):
        if choice in old and new.get(choice, old[choice]) != old[choice]:
            stale = [key for key in old if key.startswith(dependents) and key != choice]
            old = {key: value for key, value in old.items() if key not in stale}
            if stale:
                log.info("%s is now %s, so these no longer apply: %s.", choice, new[choice], ", ".join(stale))
    if "train.rounds" in new:
        old.pop("train.target_steps", None)
    # A later `methods.NAME.KEY` must win over an earlier `method.KEY`.
    section = f"methods.{(old | new).get('method.name', 'fedavg')}."
    for key in new:
        if key.startswith(section):
            old.pop(f"method.{key.removeprefix(section)}", None)
    return _merge(_nested(old), upper)


def _method_sections(values: Values) -> Values:
    sections = values.get("methods", {})
    if not isinstance(sections, dict) or not all(isinstance(each, dict) for each in sections.values()):
        raise InputError("'methods' holds settings by method. Write it as methods.fedprox.mu=0.1")
    return sections


def _with_method_section(values: Values) -> Values:
    """`methods.NAME.KEY` becomes `method.KEY` if that method is chosen, so one file can serve them all."""
    sections = values.pop("methods", {})
    method = values.get("method", {})
    if isinstance(method, dict):
        values["method"] = sections.get(str(method.get("name", "fedavg")), {}) | method
    return values
