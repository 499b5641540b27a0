"""What is measured of a clip to judge whether it is like the training clips."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fedgraph.data.arrays import Floats
from fedgraph.data.body.descriptors import DESCRIPTORS

BINS = 64
#: The lowest and the highest value of each of `MEASURES`. None is no limit.
Limits = dict[str, list[float | None]]


@dataclass(frozen=True)
class Measure:
    """A number for each clip, and how its limits follow from a histogram of training clips.

    Attributes:
        span: The histogram's range. Its first and last bins also count all that lies beyond.
        below, above: How far each limit lies outside the training clips. None is no limit.
        reason: What is said of a clip outside the limits.
        tail: The share of the training clips that is ignored at each end.
    """

    span: tuple[float, float]
    below: float | None
    above: float | None
    reason: str
    tail: float = 0.005

    def histogram(self, values: Floats) -> np.ndarray:
        return np.histogram(values[~np.isnan(values)].clip(*self.span), BINS, self.span)[0]

    def limits(self, counts: np.ndarray) -> list[float | None]:
        """The lowest and the highest value of a known clip."""
        if not counts.sum() > 0:
            return [None, None]
        edges, shares = np.linspace(*self.span, BINS + 1), counts.cumsum() / counts.sum()
        first, last = np.searchsorted(shares, [self.tail, 1 - self.tail])
        return [
            None if self.below is None or first == 0 else float(edges[first] - self.below),
            None if self.above is None or last == BINS - 1 else float(edges[last + 1] + self.above),
        ]


_NO_BODY = "not shaped like the training bodies"
_TORSO = Measure((-1.1, 1.1), 0.6, 0.6, "turned unlike the training bodies")

#: In the order of their reasons. The margins leave room for new people and cameras, and all but the
#: torso's are in factors of two.
MEASURES = {
    # These two spans end early, so that four frames and a person who stands still always pass.
    "frames": Measure((0, 5), 3, None, "too few frames"),
    "motion": Measure((-16, -6), 4, None, "no movement"),
    "bone_length": Measure((-4, 2), 1, 0.45, _NO_BODY),
    # The span starts where a pose estimator's jitter does, so that rigid training bones set no tighter limit.
    "bone_change": Measure((-4.5, 1.5), None, 1.5, _NO_BODY),
    "torso_x": _TORSO,
    "torso_y": _TORSO,
    "torso_z": _TORSO,
    "top_logit": Measure((-2, 6), 0, None, "like none of the classes", tail=0.05),
}


def measure_clips(logits: ArrayLike, descriptors: Floats) -> dict[str, Floats]:
    """Each of `MEASURES`, from the logits of the allowed classes and `describe_clips`.

    `top_logit` is log₂(max z − mean z): the maximum logit of Hendrycks et al. (arXiv:1911.11132), centred
    because training leaves the logits' mean free.
    """
    values = np.asarray(logits).astype(np.float64)
    top = np.log2(np.maximum(values.max(axis=1) - values.mean(axis=1), 1e-9))
    return dict(zip(DESCRIPTORS, descriptors.T, strict=True)) | {"top_logit": top}


def reasons_outside(limits: Limits, measured: Mapping[str, Floats]) -> np.ndarray:
    """For each clip of `measure_clips`, the reason of the first limit that it breaks, or the empty string."""
    reasons = np.full(len(measured["top_logit"]), "", dtype=object)
    for name, measure in reversed(MEASURES.items()):
        low, high = limits[name]
        if low is not None:
            reasons[measured[name] < low] = measure.reason
        if high is not None:
            reasons[measured[name] > high] = measure.reason
    return reasons
