"""An uncut recording as one array with a rate. Training and `episodes` both start from it."""

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.body.ranking import MIN_PRESENCE, rank_people
from fedgraph.data.formats.common.limits import check_size
from fedgraph.data.recording import MAX_TRACKS_KEPT, Recording
from fedgraph.data.tracking import Track
from fedgraph.data.transforms.gaps import fill_gaps

#: The class of what lies between the labelled ranges.
BACKGROUND = "background"
#: Frame numbers a second, for a recording that does not state them.
ASSUMED_FPS = 30.0

# In seconds, so that a recording is filled alike at any frame rate.
_LONGEST_GAP = 1.0
# When a person is found again as a new track, the old track may linger for a few frames.
_SHARED_FRAMES = 0.05


def stored_rate(recording: Recording) -> float:
    """The frames that it holds in a second. They are fewer than `fps` if only every nth was saved."""
    return (recording.fps or ASSUMED_FPS) / recording.frames.step


def uncut_clip(recording: Recording, persons: int = MAX_TRACKS_KEPT) -> Floats:
    """All frames of up to `persons` people, as (persons, frames, joints, 3), with short gaps filled.

    Someone who leaves and returns gets a new track, so tracks that are not seen together share a place.
    """
    places = _places(recording)[:persons]
    frames, joints = len(recording.frames), recording.layout.num_joints
    check_size(frames, len(places) * joints, recording.name)
    clip = np.full((len(places), frames, joints, 3), np.nan, np.float32)
    for person, tracks in zip(clip, places, strict=True):
        for track in reversed(tracks):
            person[track.frames] = track.coordinates
        person[:] = fill_gaps(person[None], round(_LONGEST_GAP * stored_rate(recording)))[0]
    return clip


def count_people(recording: Recording) -> int:
    """How many people `uncut_clip` has to choose from."""
    return len(_places(recording))


def _places(recording: Recording) -> list[list[Track]]:
    """The tracks of each person, the main person first. Passers-by are left out."""
    if recording.is_ordered:
        return [[track] for track in recording.tracks]
    places: list[tuple[Mask, list[Track]]] = []
    for track in rank_people(recording.tracks):
        free = [place for place in places if place[0][track.frames].mean() <= _SHARED_FRAMES]
        if not free:
            free = [(np.zeros(len(recording.frames), bool), [])]
            places += free
        taken, tracks = free[0]
        taken[track.frames] = True
        tracks.append(track)
    most = max((taken.sum() for taken, _ in places), default=0)
    return [tracks for taken, tracks in places if taken.sum() >= MIN_PRESENCE * most]
