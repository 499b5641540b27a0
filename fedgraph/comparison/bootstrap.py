"""The confidence interval of the difference in accuracy between two methods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from fedgraph.comparison.trials import Trial

CONFIDENCE = 0.95
#: With fewer seeds or subjects, Student's quantile is above 12, so nearly every interval holds 0.
ENOUGH_SAMPLES = 3
_RESAMPLES = 10_000


@dataclass(frozen=True)
class Difference:
    """A difference in accuracy over all clips. There is no interval with fewer than two subjects."""

    mean: float
    interval: tuple[float, float] | None
    subjects: int
    seeds: int

    @property
    def within_noise(self) -> bool:
        """Whether the interval fails to rule out 0, for whatever reason."""
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]

    @property
    def verdict(self) -> str:
        if not self.within_noise:
            return ("better" if self.mean > 0 else "worse") + (" under one seed" if self.seeds == 1 else "")
        counts = {"seeds": self.seeds, "subjects": self.subjects}
        too_few = " and ".join(noun for noun, count in counts.items() if count < ENOUGH_SAMPLES)
        return f"too few {too_few} to tell" if too_few else "within noise"


def paired_difference(trials: Sequence[Trial], baseline: Sequence[Trial]) -> Difference | None:
    """`trials` minus `baseline`, seed by seed; None unless both scored the same clips.

    One person's clips are alike, so whole subjects are resampled, and seeds with them. A plain percentile
    interval is too narrow for a handful of subjects, so it is expanded as in "What Teachers Should Know
    about the Bootstrap" (Hesterberg, 2015): each tail holds Φ(−√(n/(n − 1)) · t), with t Student's quantile.

    A resample cannot exceed the observed values, which matters with two or three subjects or seeds. So the
    interval also covers Student's interval over subjects, and that over seeds. It is then cut at ±1, which
    no difference in accuracy can pass.
    """
    clips = [trial.predictions.clips for trial in (*trials, *baseline) if trial.predictions]
    if len(clips) < len(trials) + len(baseline) or not all(np.array_equal(each, clips[0]) for each in clips):
        return None
    gains = np.array(
        [ours.correct.astype(int) - theirs.correct for ours, theirs in zip(trials, baseline, strict=True)]
    )
    names, subjects = np.unique(trials[0].subjects, return_inverse=True)
    mean = float(gains.mean())
    if len(names) < 2:
        return Difference(mean, None, len(names), len(trials))
    totals = np.array([np.bincount(subjects, weights=gain) for gain in gains])
    sizes = np.bincount(subjects)
    low, high = _bootstrap(totals, sizes)
    subject_effects = (totals.mean(axis=0) - mean * sizes) / sizes.mean()
    margin = max(_student_margin(subject_effects), _student_margin(gains.mean(axis=1)))
    interval = max(min(low, mean - margin), -1.0), min(max(high, mean + margin), 1.0)
    return Difference(mean, interval, len(names), len(trials))


def _bootstrap(totals: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """The interval, from the gain in correct clips, `[seeds, subjects]`, and each subject's clip count."""
    seeds, subjects = totals.shape
    rng = np.random.default_rng(0)
    subject_draws, seed_draws = (rng.multinomial(n, [1 / n] * n, _RESAMPLES) for n in (subjects, seeds))
    resampled = (seed_draws @ totals * subject_draws).sum(axis=1) / seeds / (subject_draws @ sizes)
    tail = stats.norm.cdf(-np.sqrt(subjects / (subjects - 1)) * _student_quantile(subjects))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(low), float(high)


def _student_margin(values: np.ndarray) -> float:
    if len(values) < 2:
        return 0.0
    return float(_student_quantile(len(values)) * values.std(ddof=1) / np.sqrt(len(values)))


def _student_quantile(count: int) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1))
