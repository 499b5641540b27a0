"""The metrics of each row of a comparison, averaged over seeds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Self

import numpy as np
from sklearn.metrics import recall_score

from fedgraph.comparison.bootstrap import Difference, paired_difference
from fedgraph.comparison.trials import Trial
from fedgraph.runs.class_metrics import ClassMetrics, defined_mean
from fedgraph.runs.predictions import Predictions

DEFAULT_BASELINES = ("fedavg", "local")
#: The default target accuracy, as a share of the best row's final accuracy.
TARGET_SHARE = 0.9


@dataclass(frozen=True)
class Spread:
    """A metric's mean over seeds, and its sample standard deviation if there are several."""

    mean: float
    deviation: float | None

    @classmethod
    def of(cls, by_seed: Iterable[float | None]) -> Self | None:
        """Seeds without a value are left out."""
        values = [value for value in by_seed if value is not None]
        return cls(fmean(values), stdev(values) if len(values) > 1 else None) if values else None


@dataclass(frozen=True)
class Result:
    """A variant over all seeds. A metric is None if the variant had no model for any held-out clip.

    Attributes:
        name: What tables and figures call it.
        mean: The plain mean over clients, which the papers report. `weighted` is over all clips.
        balanced_accuracy: A plain mean over clients, as in a run's summary.
        duplicates: How many scored clips are identical to a training clip, if the runs looked for any.
        target_rounds: For each seed, the first scored round at the target accuracy, or None.
        differences: From each baseline that is in the comparison, by its variant.
    """

    variant: str
    name: str
    clients: dict[str, float]
    classes: dict[str, ClassMetrics]
    mean: Spread | None
    weighted: Spread | None
    worst_client: Spread | None
    worst_subject: Spread | None
    balanced_accuracy: Spread | None
    macro_f1: Spread | None
    auc: Spread | None
    duplicates: int | None
    without_duplicates: Spread | None
    by_round: dict[int, Spread]
    target_rounds: list[int | None]
    seconds: float
    traffic: float
    differences: dict[str, Difference | None]

    @property
    def rounds_to_target(self) -> Spread | None:
        """None unless every seed got there, since a mean over the faster seeds would be too low."""
        return None if None in self.target_rounds else Spread.of(self.target_rounds)


def default_target(trials: Mapping[str, Sequence[Trial]]) -> float:
    """`TARGET_SHARE` of the highest mean accuracy in the last round, rounded down to a whole percent."""
    finals = (
        defined_mean(trial.by_round[max(trial.by_round)] for trial in by_seed if trial.by_round) or 0
        for by_seed in trials.values()
    )
    return max(math.floor(round(100 * TARGET_SHARE * max(finals), 6)), 1) / 100


def compile_results(
    trials: Mapping[str, Sequence[Trial]],
    target: float,
    baselines: Sequence[str] = DEFAULT_BASELINES,
    names: Mapping[str, str] | None = None,
) -> list[Result]:
    """From each variant's trials, listed in the same order of seeds."""
    return [
        _result(
            variant,
            (names or {}).get(variant, variant),
            by_seed,
            target,
            {other: trials[other] for other in baselines if other in trials and other != variant},
        )
        for variant, by_seed in trials.items()
    ]


def _result(
    variant: str, name: str, trials: Sequence[Trial], target: float, baselines: Mapping[str, Sequence[Trial]]
) -> Result:
    scored = [trial.predictions for trial in trials if trial.predictions]
    by_client = [trial.accuracy_by(trial.clients) for trial in trials if trial.predictions]
    by_subject = [trial.accuracy_by(trial.subjects) for trial in trials]
    by_class = [each.by_class() for each in scored]
    checked = [trial.predictions for trial in trials if trial.predictions and trial.knows_duplicates]
    clients = dict.fromkeys(client for accuracies in by_client for client in accuracies)
    rounds = sorted({number for trial in trials for number in trial.by_round})
    by_round = {number: Spread.of(trial.by_round.get(number) for trial in trials) for number in rounds}
    return Result(
        variant,
        name,
        clients={client: fmean(each[client] for each in by_client if client in each) for client in clients},
        classes={
            trials[0].classes[at]: _mean_over_seeds(by_seed)
            for at, by_seed in enumerate(zip(*by_class, strict=True))
        },
        mean=Spread.of(fmean(each.values()) for each in by_client),
        weighted=Spread.of(float(each.correct.mean()) for each in scored),
        worst_client=Spread.of(min(each.values()) for each in by_client),
        worst_subject=Spread.of(min(each.values()) for each in by_subject if each),
        balanced_accuracy=Spread.of(map(_balanced_accuracy, scored)),
        macro_f1=Spread.of(defined_mean(row.f1 for row in rows) for rows in by_class),
        auc=Spread.of(defined_mean(row.auc for row in rows) for rows in by_class),
        duplicates=max((int(each.duplicate.sum()) for each in checked), default=None),
        without_duplicates=Spread.of(each.accuracy_without_duplicates for each in checked),
        by_round={number: spread for number, spread in by_round.items() if spread},
        target_rounds=[trial.first_round_at(target) for trial in trials],
        seconds=fmean(trial.seconds for trial in trials),
        traffic=fmean(trial.traffic for trial in trials),
        differences={other: paired_difference(trials, theirs) for other, theirs in baselines.items()},
    )


def _balanced_accuracy(predictions: Predictions) -> float:
    def mean_recall(own: np.ndarray) -> float:
        labels, predicted = predictions.labels[own], predictions.predicted[own]
        return float(recall_score(labels, predicted, labels=np.unique(labels), average="macro"))

    return fmean(mean_recall(predictions.clients == client) for client in np.unique(predictions.clients))


def _mean_over_seeds(by_seed: Sequence[ClassMetrics]) -> ClassMetrics:
    keys = ("precision", "recall", "f1", "auc")
    return ClassMetrics(
        by_seed[0].clips, *(defined_mean(getattr(row, key) for row in by_seed) for key in keys)
    )
