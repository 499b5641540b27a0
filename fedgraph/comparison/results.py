"""The metrics of each row of a comparison, averaged over seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Self

from fedgraph.comparison.bootstrap import Difference, paired_difference
from fedgraph.comparison.trials import Trial

BASELINES = ("fedavg", "local")


@dataclass(frozen=True)
class Spread:
    """A metric's mean over seeds, and its sample standard deviation if there are several."""

    mean: float
    deviation: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> Self | None:
        return cls(fmean(values), stdev(values) if len(values) > 1 else None) if values else None


@dataclass(frozen=True)
class Result:
    """A variant over all seeds. A metric is None if the variant had no model for any held-out clip.

    Attributes:
        mean: The plain mean over clients, which the papers report. `weighted` is over all clips.
        differences: From each of the `BASELINES` that is in the comparison.
    """

    variant: str
    clients: dict[str, float]
    mean: Spread | None
    weighted: Spread | None
    worst_client: Spread | None
    worst_subject: Spread | None
    seconds: float
    traffic: float
    differences: dict[str, Difference | None]


def compile_results(trials: Mapping[str, Sequence[Trial]]) -> list[Result]:
    """From each variant's trials, listed in the same order of seeds."""
    return [_result(variant, trials) for variant in trials]


def _result(variant: str, all_trials: Mapping[str, Sequence[Trial]]) -> Result:
    trials = all_trials[variant]
    scored = [trial for trial in trials if len(trial.clips)]
    by_client = [trial.accuracy_by(trial.clients) for trial in scored]
    by_subject = [trial.accuracy_by(trial.subjects) for trial in scored]
    clients = dict.fromkeys(name for accuracies in by_client for name in accuracies)
    return Result(
        variant,
        clients={name: fmean(each[name] for each in by_client if name in each) for name in clients},
        mean=Spread.of([fmean(each.values()) for each in by_client]),
        weighted=Spread.of([float(trial.correct.mean()) for trial in scored]),
        worst_client=Spread.of([min(each.values()) for each in by_client]),
        worst_subject=Spread.of([min(each.values()) for each in by_subject if each]),
        seconds=fmean(trial.seconds for trial in trials),
        traffic=fmean(trial.traffic for trial in trials),
        differences={
            baseline: paired_difference(trials, all_trials[baseline])
            for baseline in BASELINES
            if baseline in all_trials and baseline != variant
        },
    )
