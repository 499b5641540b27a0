"""Following people through frames whose detections come in no fixed order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedgraph.data.arrays import Floats, Indices

# How far a person may move between two sightings, as a share of the diagonal of their bounding box.
GATE = 0.4
# The extra cost of continuing a track that is new or has missed a frame. It keeps a brief duplicate
# detection from replacing an established track.
_NEW_TRACK_COST = 0.2
# Just above any match within the gate, so that one good match beats two poor ones.
_UNMATCHED = 1.5


@dataclass(frozen=True)
class Track:
    """One person: the frames they were seen in, and their (sightings, joints, channels) coordinates."""

    frames: Indices
    coordinates: Floats

    def __len__(self) -> int:
        return len(self.frames)


def track_people(
    detections: Sequence[Floats | None], anchor: int | None = None, max_gap: int = 300
) -> list[Track]:
    """Link detections by their x and y, as an assignment problem with a gate on distance.

    Args:
        detections: Per frame, (people, joints, channels) in any unit, or None. Missing joints are NaN.
        anchor: The joint that locates a person. Without it, the mean of their joints does.
        max_gap: The number of frames for which a person may be lost and still be recognised.

    Returns:
        Every track, the longest first. Among equals, the one detected first.
    """
    from scipy.optimize import linear_sum_assignment

    found = [(frame, people) for frame, people in enumerate(detections) if people is not None and len(people)]
    if not found:
        return []
    poses = np.concatenate([people for _, people in found])
    frames = np.repeat([frame for frame, _ in found], [len(people) for _, people in found])
    visible = np.isfinite(poses[..., :2]).all(axis=2).any(axis=1)
    poses, frames = poses[visible], frames[visible]
    if not len(poses):
        return []
    joints, places, reaches = _locate(poses, anchor)

    owners, sightings = np.full(len(poses), -1), np.ones(len(poses))
    latest = np.empty(0, dtype=np.int64)  # the last detection of each track that can still be continued
    count = 0
    for rows in np.split(np.arange(len(poses)), np.flatnonzero(np.diff(frames)) + 1):
        missed = frames[rows[0]] - frames[latest] - 1
        latest, missed = latest[missed <= max_gap], missed[missed <= max_gap]
        reach = np.maximum(reaches[latest, None], reaches[rows])
        moved = np.abs(places[latest, None] - places[rows]) / reach
        # Build and posture tell apart two people whose paths cross.
        changed = np.fmin(np.abs(joints[latest, None] - joints[rows]) / reach[..., None], 1).mean(axis=2)
        penalty = _NEW_TRACK_COST * ((missed > 0) + 1 / sightings[latest])
        cost = np.where(moved <= 1, (moved + 2 * changed) / 3 + penalty[:, None], _UNMATCHED)
        for old, new in zip(*linear_sum_assignment(cost), strict=True):
            if cost[old, new] < _UNMATCHED:
                owners[rows[new]] = owners[latest[old]]
                sightings[rows[new]] += sightings[latest[old]]
                latest[old] = rows[new]
        newcomers = rows[owners[rows] < 0]
        if len(newcomers):
            owners[newcomers] = count + np.arange(len(newcomers))
            count += len(newcomers)
            latest = np.concatenate([latest, newcomers])

    groups = np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])
    return sorted((Track(frames[rows], poses[rows]) for rows in groups), key=len, reverse=True)


def _locate(poses: Floats, anchor: int | None) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Each detection's joints and place, as x + iy, and how far away the same person may be seen next."""
    x, y = (poses[..., axis].astype(np.float64) for axis in (0, 1))
    missing = ~(np.isfinite(x) & np.isfinite(y))
    x[missing] = y[missing] = np.nan
    places = np.nanmean(x, axis=1) + 1j * np.nanmean(y, axis=1)
    if anchor is not None:
        places = np.where(missing[:, anchor], places, x[:, anchor] + 1j * y[:, anchor])
    width, height = (np.nanmax(values, axis=1) - np.nanmin(values, axis=1) for values in (x, y))
    return x + 1j * y, places, np.maximum(GATE * np.hypot(width, height), 1e-9)


def stack_tracks(tracks: Sequence[Track], num_frames: int) -> Floats:
    """One or more tracks as a clip: (persons, frames, joints, channels), NaN where a person is not seen."""
    clip = np.full((len(tracks), num_frames, *tracks[0].coordinates.shape[1:]), np.nan, dtype=np.float32)
    for person, track in zip(clip, tracks, strict=True):
        person[track.frames] = track.coordinates
    return clip
