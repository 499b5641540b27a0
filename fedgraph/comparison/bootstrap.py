"""How sure a difference between two methods is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from fedgraph.comparison.trials import Trial

CONFIDENCE = 0.95
_RESAMPLES = 10_000


@dataclass(frozen=True)
class Difference:
    """In accuracy over all clips. There is no interval with fewer than two subjects."""

    mean: float
    interval: tuple[float, float] | None

    @property
    def within_noise(self) -> bool:
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]


def paired_difference(trials: Sequence[Trial], baseline: Sequence[Trial]) -> Difference | None:
    """`trials` minus `baseline`, seed by seed; None unless both scored the same clips.

    One person's clips are alike, so whole subjects are resampled, and seeds with them. A plain percentile
    interval is too narrow for a handful of subjects, so it is expanded as in "What Teachers Should Know
    about the Bootstrap" (Hesterberg, 2015): each tail holds Φ(−√(n/(n − 1)) · t), with t Student's quantile.
    """
    clips = trials[0].clips
    if not len(clips) or not all(np.array_equal(trial.clips, clips) for trial in (*trials, *baseline)):
        return None
    gains = np.array(
        [ours.correct.astype(int) - theirs.correct for ours, theirs in zip(trials, baseline, strict=True)]
    )
    names, subjects = np.unique(trials[0].subjects, return_inverse=True)
    count = len(names)
    if count < 2:
        return Difference(float(gains.mean()), None)
    by_seed_and_subject = np.array([np.bincount(subjects, weights=gain) for gain in gains])
    rng = np.random.default_rng(0)
    subject_draws, seed_draws = (rng.multinomial(n, [1 / n] * n, _RESAMPLES) for n in (count, len(gains)))
    totals = (seed_draws @ by_seed_and_subject * subject_draws).sum(axis=1) / len(gains)
    resampled = totals / (subject_draws @ np.bincount(subjects))
    tail = stats.norm.cdf(-np.sqrt(count / (count - 1)) * stats.t.ppf((1 + CONFIDENCE) / 2, count - 1))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return Difference(float(gains.mean()), (float(low), float(high)))
