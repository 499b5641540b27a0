"""Precision, recall, F1 and AUC by class, and their macro averages. Each is None where it is undefined."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import numpy as np


@dataclass(frozen=True)
class ClassMetrics:
    """One class against all others.

    Attributes:
        clips: The scored clips of this class. Without any, there is no `recall` or `auc`.
        precision: None if the class was never predicted.
        f1: None if the class neither occurs nor was predicted.
    """

    clips: int
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


def class_metrics(
    confusion: np.ndarray, labels: np.ndarray | None = None, probabilities: np.ndarray | None = None
) -> list[ClassMetrics]:
    """From a confusion matrix whose rows are true classes. AUC alone needs each clip's probabilities."""
    # Imported here, since scikit-learn is slow to load and a run's workers never need it.
    from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

    classes = range(len(confusion))
    if not confusion.any():
        return [ClassMetrics(0, None, None, None, None) for _ in classes]
    true, predicted = confusion.nonzero()
    *scores, clips = precision_recall_fscore_support(
        true, predicted, labels=classes, sample_weight=confusion[true, predicted], zero_division=np.nan
    )
    precision, recall, f1 = ([None if np.isnan(value) else float(value) for value in each] for each in scores)

    def auc(at: int) -> float | None:
        if labels is None or probabilities is None or not 0 < (labels == at).sum() < len(labels):
            return None
        return float(roc_auc_score(labels == at, probabilities[:, at]))

    return [ClassMetrics(int(clips[at]), precision[at], recall[at], f1[at], auc(at)) for at in classes]


def defined_mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None. Over classes, this is the macro average."""
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
