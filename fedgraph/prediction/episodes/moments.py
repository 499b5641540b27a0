"""Scores every tenth of a second of a recording, from the windows around it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.recording import Recording
from fedgraph.data.transforms.joint_matching import convert_clip
from fedgraph.data.transforms.windows import SCALES, Windows
from fedgraph.data.uncut import stored_rate, uncut_clip
from fedgraph.prediction.predictor import Predictor

#: The length of a moment, in seconds.
STEP = 0.1

# Windows of one length start this share of it apart, but no closer than the seconds below.
_STRIDE, _SHORTEST_STRIDE = 0.2, 0.3
_WINDOWS_CUT_AT_ONCE = 256


@dataclass(frozen=True)
class Moments:
    """What the model makes of each `STEP` of a recording.

    Attributes:
        probabilities: (moments, classes), the mean over the lengths of window.
        known: Whether most of those windows are like the training clips.
        seen: Whether anybody is in view. If not, the scores mean nothing.
    """

    classes: list[str]
    probabilities: Floats
    known: Mask
    seen: Mask


def score_moments(
    predictor: Predictor, recording: Recording, window: float, scales: Sequence[float] = SCALES
) -> Moments:
    """The scores of a recording that has somebody in it, from windows of `window` × `scales` seconds."""
    config, rate = predictor.run.config.preprocess, stored_rate(recording)
    clip = convert_clip(uncut_clip(recording, config.persons or 1), recording.layout, predictor.layout)
    windows, duration = Windows(clip, rate), len(recording.frames) / rate

    def is_seen(times: Floats) -> Mask:
        return windows.seen.take((times * rate).astype(np.int64), mode="clip")

    times = np.arange(0.5, math.ceil(round(duration / STEP, 6))) * STEP
    seen = is_seen(times)
    middles = {}
    for seconds in (window * scale for scale in scales):
        stride = round(max(_STRIDE * seconds, _SHORTEST_STRIDE) / STEP)
        # The first and last moment in view get windows too, so that nothing is inferred across an absence.
        is_edge = ~(np.append(seen[1:], False) & np.append(False, seen[:-1]))
        middles[seconds] = times[seen & (is_edge | (np.arange(len(times)) % stride == 0))]

    def clips() -> Iterator[Floats]:
        for seconds, own in middles.items():
            for start in range(0, len(own), _WINDOWS_CUT_AT_ONCE):
                yield from windows.cut(own[start : start + _WINDOWS_CUT_AT_ONCE], seconds, config.frames or 1)

    scores = predictor.score_clips(clips(), sum(map(len, middles.values())))
    columns = np.column_stack([scores.probabilities, scores.known])
    parts = np.split(columns, np.cumsum([len(own) for own in middles.values()])[:-1])
    mean = np.zeros((len(times), columns.shape[1]))
    for own, part in zip(middles.values(), parts, strict=True) if seen.any() else ():
        mean += np.column_stack([np.interp(times, own, column) for column in part.T]) / len(parts)
    return Moments(predictor.classes, mean[:, :-1], mean[:, -1] > 0.5, seen)
