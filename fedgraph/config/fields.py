"""Dataclass fields with allowed values, and checked dataclasses from plain values."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import field, fields, is_dataclass
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fedgraph.errors import InputError, unknown_name

Schema = TypeVar("Schema")

_SIMILAR = 0.75


def setting(
    default: Any,
    *,
    choices: Collection[str] | None = None,
    between: tuple[float, float] | None = None,
    at_least: float | None = None,
    above: float | None = None,
    below: float | None = None,
    rule: Callable[[Any], str | None] | None = None,
) -> Any:
    """A field whose value, unless it is None, must meet the given conditions.

    Args:
        rule: For a condition that involves other keys. Given the whole section, it returns what this
            value must be, in words, or None if the value is allowed.
    """
    limits = {"between": between, "at_least": at_least, "above": above, "below": below}
    rules = {"choices": choices, **limits, "rule": rule}
    return field(
        default=default, metadata={name: limit for name, limit in rules.items() if limit is not None}
    )


def build(schema: type[Schema], values: Mapping[str, Any], prefix: str = "") -> Schema:
    """An instance of a dataclass from nested plain values. Errors name keys after `prefix`."""
    _check_keys(schema(), values, prefix, list(_key_paths(schema(), prefix)))
    typed = OmegaConf.structured(schema)
    for key, value in flatten(values).items():
        try:
            OmegaConf.update(typed, key, _literal(value), force_add=False)
        except (OmegaConfBaseException, TypeError, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"'{prefix}{key}' cannot be {value!r}: {cause}. Correct its value.") from None
    built = cast(Schema, OmegaConf.to_object(typed))
    _check_values(built, prefix)
    return built


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _literal(value: Any) -> Any:
    """OmegaConf would read `${...}` in a user's path as an instruction."""
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _literal(item) for key, item in value.items()}
    if value == MISSING:
        raise ValueError("it marks a value that is still to be filled in")
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _key_paths(defaults: Any, prefix: str) -> Iterator[str]:
    for entry in fields(defaults):
        default = getattr(defaults, entry.name)
        if is_dataclass(default):
            yield from _key_paths(default, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name


def _check_keys(defaults: Any, values: Mapping[str, Any], prefix: str, known: list[str]) -> None:
    siblings = [entry.name for entry in fields(defaults)]
    for name, value in values.items():
        if name not in siblings:
            raise _unknown_key(next(iter(flatten({name: value}, prefix)), f"{prefix}{name}"), siblings, known)
        default = getattr(defaults, name)
        if (is_dataclass(default) or isinstance(default, dict)) != isinstance(value, Mapping):
            remedy = "Give it a single value" if isinstance(value, Mapping) else f"Set '{prefix}{name}.KEY'"
            raise InputError(f"'{prefix}{name}' cannot be {value!r}. {remedy}.")
        if isinstance(default, list) and isinstance(value, str):
            raise InputError(f"'{prefix}{name}' cannot be {value!r}: it is a list. Write it as [{value}].")
        if is_dataclass(default):
            _check_keys(default, value, f"{prefix}{name}.", known)


def _unknown_key(key: str, siblings: list[str], known: list[str]) -> InputError:
    # The last part decides, since a shared section would make any two keys look alike.
    names = {path: path.rpartition(".")[2] for path in known}
    similar = get_close_matches(key.rpartition(".")[2], set(names.values()), n=1, cutoff=_SIMILAR)
    nearest = get_close_matches(key, [path for path in known if names[path] in similar], n=1, cutoff=0)
    if nearest:
        return InputError(f"Unknown config key '{key}'. Did you mean '{nearest[0]}'?")
    return InputError(f"Unknown config key '{key}'. The keys here are: {', '.join(siblings) or '(none)'}.")


def _check_values(built: Any, prefix: str) -> None:
    for entry in fields(built):
        key, value, rules = prefix + entry.name, getattr(built, entry.name), entry.metadata
        if is_dataclass(value):
            _check_values(value, f"{key}.")
        elif value is None:
            continue
        elif "choices" in rules and value not in rules["choices"]:
            raise unknown_name(key, value, rules["choices"])
        elif requirement := _unmet(value, rules, built):
            raise InputError(f"'{key}' must be {requirement}, not {value}.")


def _unmet(value: Any, rules: Mapping[str, Any], section: Any) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return "a finite number"
    if "between" in rules and not rules["between"][0] <= value <= rules["between"][1]:
        return "between {} and {}".format(*rules["between"])
    if "at_least" in rules and value < rules["at_least"]:
        return f"at least {rules['at_least']}"
    if "above" in rules and value <= rules["above"]:
        return f"above {rules['above']}"
    if "below" in rules and value >= rules["below"]:
        return f"below {rules['below']}"
    return rules["rule"](section) if "rule" in rules else None
