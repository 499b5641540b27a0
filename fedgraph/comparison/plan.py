"""Lists the runs of a comparison, from the command's methods, seeds, folds and streams."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fedgraph.errors import InputError

_BEFORE_SETTING = re.compile(r"\+(?=[\w.-]+=)")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class PlannedRun:
    """One run of one row of the table.

    Attributes:
        variant: The row: a method's name, then any number of `+KEY=VALUE`.
        fold: None without cross-validation.
        stream: None for the configured one.
    """

    variant: str
    seed: int
    fold: int | None
    stream: str | None

    @property
    def folder(self) -> Path:
        """Where it is kept, within the comparison's folder."""
        parts = [f"seed-{self.seed}", None if self.fold is None else f"fold-{self.fold}", self.stream]
        name = quote(self.variant, safe="+=,[]")
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 17]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        return Path(name, "-".join(filter(None, parts)))

    @property
    def method(self) -> str:
        return _BEFORE_SETTING.split(self.variant)[0]

    def options(self, settings: Sequence[str], folds: int | None) -> dict[str, Any]:
        """The arguments of `fedgraph.run` that are this run's own."""
        own = _BEFORE_SETTING.split(self.variant)[1:]
        if self.fold is not None:
            own += [f"data.folds={folds}", f"data.fold={self.fold}"]
        if self.stream is not None:
            own.append(f"preprocess.stream={self.stream}")
        return {"method": self.method, "seed": self.seed, "settings": [*settings, *own]}


def plan_runs(methods: str, seeds: str, folds: int | None, streams: str | None) -> list[PlannedRun]:
    """From the command's lists. Every method runs for one seed before any runs for the next."""
    variants = _entries("--methods", methods)
    try:
        numbers = list(dict.fromkeys(int(seed) for seed in _entries("--seeds", seeds)))
    except ValueError:
        raise InputError(f"--seeds {seeds}: list whole numbers, as in --seeds 0,1,2") from None
    if folds is not None and folds < 2:
        raise InputError(f"--folds must be at least 2, not {folds}.")
    fold_numbers: Sequence[int | None] = range(folds) if folds else [None]
    stream_names: Sequence[str | None] = [None] if streams is None else _entries("--streams", streams)
    return [
        PlannedRun(variant, seed, fold, stream)
        for seed, fold, variant, stream in product(numbers, fold_numbers, variants, stream_names)
    ]


def _entries(flag: str, text: str) -> list[str]:
    """Split on the commas that are not inside a setting's brackets."""
    entries, depth = [""], 0
    for character in text:
        depth += (character == "[") - (character == "]")
        if character == "," and depth == 0:
            entries.append("")
        else:
            entries[-1] += character
    entries = [entry.strip() for entry in entries]
    if not all(entries) or len(set(entries)) < len(entries):
        raise InputError(f"{flag} '{text}' has an empty or repeated entry. List each once, between commas.")
    return entries
