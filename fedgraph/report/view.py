"""A run's results, under the names that a page may show."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from fedgraph.data.notices import Notice
from fedgraph.data.partition.clients import natural_order
from fedgraph.errors import InputError
from fedgraph.report.pseudonyms import display_names
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.summary import summarise

Value = TypeVar("Value")
Record = dict[str, Any]
#: A value by round.
Series = dict[int, float]


@dataclass(frozen=True)
class WarningGroup:
    """The data's warnings of one kind. `messages` is empty unless real names may be shown."""

    kind: str
    count: int
    messages: list[str]


class RunView:
    """Figures read the run only through this class, so none can show a real id by accident."""

    def __init__(self, run: SavedRun, real_names: bool = False) -> None:
        if run.checkpoint is None:
            raise InputError(f"The run in {run.path} has not finished a round yet. Try again when it has.")
        self._client_name, self._subject_name = display_names(run, real_names)
        self._scores = run.checkpoint.scores()
        self._predictions = run.predictions
        self.records = run.records
        self.classes = run.classes
        self.layout = run.layout
        self.train = run.config.train
        self.summary = summarise(run.config, run.setup, run.checkpoint, None)
        rows = self.by_client({row["name"]: row for row in self.summary["clients"]})
        self.summary["clients"] = [row | {"name": name} for name, row in rows.items()]
        self.clients = list(rows)
        self.warnings = _warning_groups(run.setup.warnings, real_names)

    def by_client(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """The same values under the clients' shown names, in the order of those."""
        shown = {self._client_name(name): value for name, value in values.items()}
        return {name: shown[name] for name in sorted(shown, key=natural_order)}

    def series(self, value_in: Callable[[Record], float | None]) -> Series:
        values = ((record["round"], value_in(record)) for record in self.records)
        return {number: value for number, value in values if value is not None}

    def client_series(self, rows_in: Callable[[Record], Mapping[str, Record]], key: str) -> dict[str, Series]:
        curves: dict[str, Series] = defaultdict(dict)
        for record in self.records:
            for name, row in rows_in(record).items():
                if key in row:
                    curves[name][record["round"]] = row[key]
        return self.by_client(curves)

    def matrices(self, key: str) -> dict[str, np.ndarray]:
        """Each client's `confusion` or `attention` from the latest scoring."""
        return self.by_client({name: each[key].numpy() for name, each in self._scores.items() if key in each})

    def subject_hits(self) -> dict[str, list[bool]]:
        """By subject, whether each of their clips was labelled correctly. Real sites send no such thing."""
        hits = defaultdict(list)
        if self._predictions:
            for subject, hit in zip(self._predictions.subjects, self._predictions.correct, strict=True):
                if subject:
                    hits[self._subject_name(subject)].append(bool(hit))
        return dict(hits)


def _warning_groups(warnings: Iterable[Notice], real_names: bool) -> list[WarningGroup]:
    """A message can hold an id in any spelling, as in a file's name, so it is withheld whole, not edited."""
    messages = defaultdict(list)
    for warning in warnings:
        # The page's opening already gives these, with their total.
        if warning.kind != "duplicates_across_split" or real_names:
            messages[warning.kind.replace("_", " ")].append(warning.message)
    return [WarningGroup(kind, len(texts), texts if real_names else []) for kind, texts in messages.items()]
