"""One variant under one seed: its prediction for each held-out clip, over all folds and streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from fedgraph.report.pseudonyms import display_names
from fedgraph.runs.saved_run import SavedRun


@dataclass(frozen=True)
class Trial:
    """Arrays have one entry per scored clip, in the order of `clips`.

    Attributes:
        clients: Under the names that may be shown.
        seconds: Per fold, summed over streams. So is `traffic`, the bytes sent and received.
    """

    clips: np.ndarray
    clients: np.ndarray
    subjects: np.ndarray
    correct: np.ndarray
    seconds: float
    traffic: float

    @classmethod
    def of(cls, folds: Sequence[Sequence[SavedRun]], real_names: bool = False) -> Self:
        """From finished runs, by fold and then by stream. Streams are combined by adding their logits."""
        rows = sorted(row for streams in folds for row in _scored_clips(streams, real_names))
        clips, clients, subjects, correct = (np.array([row[at] for row in rows]) for at in range(4))
        summaries = [run.summary or {} for streams in folds for run in streams]
        traffic = sum(row["bytes_sent"] + row["bytes_received"] for s in summaries for row in s["clients"])
        seconds = sum(summary["seconds"] for summary in summaries)
        return cls(clips, clients, subjects, correct, seconds / len(folds), traffic / len(folds))

    def accuracy_by(self, groups: np.ndarray) -> dict[str, float]:
        return {str(name): float(self.correct[groups == name].mean()) for name in np.unique(groups) if name}


def _scored_clips(streams: Sequence[SavedRun], real_names: bool) -> list[tuple[int, str, str, bool]]:
    shown_name, _ = display_names(streams[0], real_names)
    scores = [run.checkpoint.scores() for run in streams if run.checkpoint]
    rows: list[tuple[int, str, str, bool]] = []
    for client, first in scores[0].items():
        scored = first["predictions"]
        logits = torch.stack([each[client]["predictions"]["logits"] for each in scores]).sum(dim=0)
        correct = (logits.argmax(dim=1) == scored["labels"]).tolist()
        names = [shown_name(client)] * len(correct)
        rows += zip(scored["clips"].tolist(), names, scored["subjects"], correct, strict=True)
    return rows
