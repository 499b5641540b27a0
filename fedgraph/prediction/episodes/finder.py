"""From a recording to its episodes."""

from dataclasses import asdict, dataclass

import numpy as np

from fedgraph.data.arrays import Mask
from fedgraph.data.formats.common.files import fold
from fedgraph.data.recording import Recording
from fedgraph.data.uncut import BACKGROUND, stored_rate
from fedgraph.errors import InputError
from fedgraph.prediction.episodes.decoding import decode, runs
from fedgraph.prediction.episodes.moments import STEP, Moments, score_moments
from fedgraph.prediction.episodes.record import Episode, Record, Total
from fedgraph.prediction.predictor import Predictor
from fedgraph.prediction.results import Interval

#: The window of a run that was trained on cut clips, in seconds.
DEFAULT_WINDOW = 2.0

# No single window can rule a class out.
_LEAST_PROBABILITY = 1e-3
_RULED_OUT = -1e6


@dataclass(frozen=True)
class Smoothing:
    """How scores become episodes. Lengths are in windows, so that they follow the pace of the activities.

    Attributes:
        shortest: The length of the shortest episode.
        change_cost: A change of class must gain a log-probability of 1 over this length.
    """

    shortest: float = 0.3
    change_cost: float = 0.2


def activities(classes: list[str]) -> list[str]:
    return [name for name in classes if fold(name) != BACKGROUND]


def window_of(predictor: Predictor) -> float:
    return predictor.run.config.preprocess.window or DEFAULT_WINDOW


def find_episodes(predictor: Predictor, recording: Recording, path: str) -> Record:
    """The episodes of a recording that `predictor.read` returned."""
    if not recording.tracks:
        raise InputError(f"{recording.name} has no frame with a person in it. Check the recording.")
    window = window_of(predictor)
    return record_of(score_moments(predictor, recording, window), recording, path, window, Smoothing())


def record_of(
    moments: Moments, recording: Recording, path: str, window: float, smoothing: Smoothing
) -> Record:
    """The episodes that the scores of a recording's moments give."""
    names, per_window = activities(moments.classes), window / STEP
    probabilities = moments.probabilities[:, [moments.classes.index(name) for name in names]]
    unknown = _unknown(moments, per_window)
    # Background is the last column. A model without that class gives it nothing.
    scores = np.log(np.column_stack([probabilities, 1 - probabilities.sum(axis=1)]) + _LEAST_PROBABILITY)
    scores[unknown | ~moments.seen, :-1] = _RULED_OUT
    shortest = np.array([max(round(smoothing.shortest * per_window), 1)] * len(names) + [1])
    chosen = decode(scores, shortest, smoothing.change_cost * per_window)

    def stretch(first: int, last: int) -> Interval:
        frames = len(recording.frames)
        start, end = (min(round(moment * STEP * stored_rate(recording)), frames) for moment in (first, last))
        return Interval.of(recording, range(start, frames if last == len(chosen) else end))

    def stretches(mask: Mask) -> list[Interval]:
        found = [stretch(first, last) for first, last in runs(mask) if mask[first]]
        return [each for each in found if each.start < each.end]

    episodes = [
        Episode(
            **asdict(span), label=names[label], probability=float(probabilities[first:last, label].mean())
        )
        for first, last in runs(chosen)
        if (label := chosen[first]) < len(names) and (span := stretch(first, last)).start < span.end
    ]
    totals = [_total(name, episodes, recording.fps) for name in names]
    whole = Interval.of(recording, range(len(recording.frames)))
    return Record(path, recording.fps, whole, episodes, stretches(unknown), stretches(~moments.seen), totals)


def _unknown(moments: Moments, per_window: float) -> Mask:
    """Stretches of a window or more that are mostly unknown. Briefer doubt is usual at a boundary."""
    unknown = np.zeros(len(moments.seen), bool)
    for first, last in runs(moments.seen):
        if moments.seen[first] and not (known := moments.known[first:last]).all():
            length = min(round(per_window), len(known))
            votes = np.column_stack([known, ~known]).astype(float)
            unknown[first:last] = decode(votes, np.array([1, length]), length / 4)
    return unknown


def _total(label: str, episodes: list[Episode], fps: float | None) -> Total:
    lengths = [each.end - each.start for each in episodes if each.label == label]
    return Total(label, len(lengths), sum(lengths), round(sum(lengths) / fps, 3) if fps else None)
