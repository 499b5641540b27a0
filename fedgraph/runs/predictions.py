"""The prediction for each held-out clip, and `predictions.csv`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch

from fedgraph.federation.payload import Payload
from fedgraph.runs.class_metrics import ClassMetrics, class_metrics
from fedgraph.spreadsheet import csv_text

_CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Predictions:
    """Each array has one entry per scored clip, in the order of `clips`.

    Attributes:
        clips: Indices into the data set.
        subjects: Empty where unknown. So are `sources`, which release 0.1.0 did not store.
        logits: `[clips, classes]`.
        duplicate: Whether the clip is identical to a training clip.
        temperatures: Of the model that scored the clip. 1 without a calibration.
        known: Whether the clip is like the training clips. None without a calibration.
    """

    clips: np.ndarray
    sources: np.ndarray
    subjects: np.ndarray
    clients: np.ndarray
    labels: np.ndarray
    logits: np.ndarray
    duplicate: np.ndarray
    temperatures: np.ndarray
    known: np.ndarray

    @classmethod
    def from_scores(cls, scores: Payload, duplicates: Collection[int] | None = None) -> Self | None:
        """From `Checkpoint.scores()`. None if no clip was scored, and at the coordinator of real sites."""
        parts = []
        for client, client_scores in scores.items():
            if not (own := client_scores["predictions"]):
                return None
            clips = own["clips"].numpy()
            parts.append(
                cls(
                    clips,
                    sources=np.array(own.get("sources", [""] * len(clips))),
                    subjects=np.array(own["subjects"]),
                    clients=np.full(len(clips), client),
                    labels=own["labels"].numpy(),
                    logits=own["logits"].numpy(),
                    duplicate=np.isin(clips, list(duplicates or ())),
                    temperatures=np.full(len(clips), own.get("temperature", 1.0)),
                    known=np.array(own["known"].tolist() if "known" in own else [None] * len(clips), object),
                )
            )
        return cls.joined(parts) if parts else None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        order = np.concatenate([part.clips for part in parts]).argsort(kind="stable")
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts])[order] for f in fields(cls)))

    @property
    def predicted(self) -> np.ndarray:
        return self.logits.argmax(axis=1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels

    @property
    def probabilities(self) -> np.ndarray:
        # In single precision, confident clips would tie at 1 and lower the AUC.
        return torch.from_numpy(self.logits / self.temperatures[:, None]).softmax(dim=1).numpy()

    @property
    def calibration_error(self) -> float:
        return calibration_error(self.probabilities.max(axis=1), self.correct)

    @property
    def unknown_share(self) -> float | None:
        """None without a calibration."""
        judged = [known for known in self.known if known is not None]
        return judged.count(False) / len(judged) if judged else None

    @property
    def accuracy_without_duplicates(self) -> float | None:
        """None if every clip is a duplicate."""
        return None if self.duplicate.all() else float(self.correct[~self.duplicate].mean())

    def by_class(self) -> list[ClassMetrics]:
        confusion = np.zeros((self.logits.shape[1],) * 2, dtype=int)
        np.add.at(confusion, (self.labels, self.predicted), 1)
        return class_metrics(confusion, self.labels, self.probabilities)

    def to_csv(self, classes: Sequence[str]) -> str:
        return csv_text(self._rows(classes))

    def _rows(self, classes: Sequence[str]) -> Iterator[list[object]]:
        columns = {
            "clip": self.clips,
            "source": self.sources,
            "subject": self.subjects,
            "client": self.clients,
            "label": np.take(classes, self.labels),
            "prediction": np.take(classes, self.predicted),
            "duplicate": self.duplicate,
            "known": self.known,
        }
        yield [*columns, *(f"probability {name}" for name in classes)]
        for *cells, probabilities in zip(*columns.values(), self.probabilities, strict=True):
            yield [*cells, *probabilities.tolist()]


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error (Guo et al., arXiv:1706.04599), in bins of equal width."""
    gaps, _ = np.histogram(confidence, _CALIBRATION_BINS, (0, 1), weights=confidence - correct)
    return float(np.abs(gaps).sum() / len(confidence))
