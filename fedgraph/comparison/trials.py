"""One variant under one seed: its prediction for each held-out clip, over all folds and streams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np

from fedgraph.report.pseudonyms import display_names
from fedgraph.report.view import Series
from fedgraph.runs.predictions import Predictions
from fedgraph.runs.saved_run import SavedRun


@dataclass(frozen=True)
class Trial:
    """What a comparison needs from the runs of one variant and seed.

    Attributes:
        predictions: With clients under the names that may be shown. None if no clip was scored.
        by_round: Accuracy over all clips in each scored round. With streams, the mean of their accuracies.
        seconds: Per fold, summed over streams. So is `traffic`, the bytes sent and received.
        knows_duplicates: False if a run is from release 0.1.0, which did not look for them.
    """

    classes: list[str]
    predictions: Predictions | None
    by_round: Series
    seconds: float
    traffic: float
    knows_duplicates: bool = True

    @classmethod
    def of(cls, folds: Sequence[Sequence[SavedRun]], real_names: bool = False) -> Self:
        """From finished runs, by fold and then by stream. Streams are combined by adding their logits."""
        parts = [part for streams in folds if (part := _ensemble(streams, real_names))]
        runs = [run for streams in folds for run in streams]
        summaries = [run.summary or {} for run in runs]
        traffic = sum(row["bytes_sent"] + row["bytes_received"] for s in summaries for row in s["clients"])
        seconds = sum(summary["seconds"] for summary in summaries)
        predictions = Predictions.joined(parts) if parts else None
        known = all(run.setup.duplicates is not None for run in runs)
        return cls(
            runs[0].classes, predictions, _by_round(runs), seconds / len(folds), traffic / len(folds), known
        )

    @property
    def correct(self) -> np.ndarray:
        return self.predictions.correct if self.predictions else np.array([], dtype=bool)

    @property
    def subjects(self) -> np.ndarray:
        return self.predictions.subjects if self.predictions else np.array([], dtype=str)

    @property
    def clients(self) -> np.ndarray:
        return self.predictions.clients if self.predictions else np.array([], dtype=str)

    def accuracy_by(self, groups: np.ndarray) -> dict[str, float]:
        correct = self.correct
        return {str(name): float(correct[groups == name].mean()) for name in np.unique(groups) if name}

    def first_round_at(self, accuracy: float) -> int | None:
        """The first scored round with at least this accuracy, or None if there is none."""
        # The tolerance covers rounding in the weighted means behind `by_round`.
        return next((number for number, found in self.by_round.items() if found >= accuracy - 1e-9), None)


def _ensemble(streams: Sequence[SavedRun], real_names: bool) -> Predictions | None:
    members = [run.predictions for run in streams if run.predictions]
    if not members:
        return None
    shown_name, _ = display_names(streams[0], real_names)
    clients = np.array([shown_name(name) for name in members[0].clients])
    return replace(members[0], clients=clients, logits=np.sum([each.logits for each in members], axis=0))


def _by_round(runs: Sequence[SavedRun]) -> Series:
    """Runs are weighted by their clips, as folds differ in size."""
    curve = {}
    for records in zip(*(run.records for run in runs), strict=True):
        rows = [row for record in records if record["test"] for row in record["test"]["clients"].values()]
        if rows:
            weights = [row["clips"] for row in rows]
            curve[records[0]["round"]] = fmean([row["accuracy"] for row in rows], weights)
    return curve
