"""Ranks the people in a recording, so that the one who performs comes before those who watch."""

from collections.abc import Sequence

import numpy as np

from fedgraph.data.body.statistics import lengths, quantile, some_frames
from fedgraph.data.tracking import Track

# A track seen in less than this share of the longest one's frames is a passer-by or a false detection.
MIN_PRESENCE = 0.1
# Movement is in body sizes. Below the first figure it is jitter, and above the second it counts no more.
_STILL, _ACTIVE = 0.005, 0.06
# Scores within this factor are a tie, which the longer track wins.
_TIE = 1.25
_FRAMES_USED = 256
_SMOOTHED_FRAMES = 5


def rank_people(tracks: Sequence[Track]) -> list[Track]:
    """The tracks by presence × size × movement, the highest first. Those under `MIN_PRESENCE` come last."""
    by_length = sorted(tracks, key=len, reverse=True)
    present = [track for track in by_length if len(track) >= MIN_PRESENCE * len(by_length[0])]
    if len(present) < 2:
        return by_length
    scores = {index: _score(track) for index, track in enumerate(present)}
    ranked = []
    while scores:
        best = max(scores.values())
        first = next(index for index, score in scores.items() if score * _TIE >= best)
        ranked.append(present[first])
        del scores[first]
    return ranked + by_length[len(present) :]


def _score(track: Track) -> float:
    # Depth is left out, since estimators guess it and MMASD's has a scale of its own.
    poses = some_frames(track.coordinates[..., :2], _FRAMES_USED)
    size = quantile(lengths(np.fmax.reduce(poses, axis=1) - np.fmin.reduce(poses, axis=1)))
    if not 0 < size < np.inf:
        return 0.0
    return float(len(track) * size * np.clip(_movement(poses) / size, _STILL, _ACTIVE))


def _movement(poses: np.ndarray) -> float:
    """How far the most active fifth of the joints stray from their usual place in the body."""
    offsets = poses - quantile(poses.transpose(1, 2, 0))
    shifts = quantile(offsets.swapaxes(1, 2))[:, None]
    # Moving about counts for little, or anyone who crosses the room would come first.
    offsets -= 0.9 * shifts
    group = min(_SMOOTHED_FRAMES, max(len(poses) // 4, 1))
    offsets = offsets[: len(offsets) // group * group].reshape(-1, group, *offsets.shape[1:])
    strays = quantile(lengths(quantile(np.moveaxis(offsets, 1, -1))).T, 0.9)
    strays = np.sort(strays[np.isfinite(strays)])
    return float(strays[-max(len(strays) // 5, 1) :].mean()) if len(strays) else 0.0
