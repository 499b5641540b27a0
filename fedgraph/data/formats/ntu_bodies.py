"""Which of the bodies that a Kinect reports are the performers.

The choice never looks at the action, since the number of bodies kept would then give the label away.
"""

import numpy as np

from fedgraph.data.tracking import Track

PERSONS = 2
# A body with a new id continues a lost one if they are this close, in metres.
REJOIN_DISTANCE = 1.0
# A body seen for less than this share of the longest one's frames is probably furniture.
FLEETING = 0.2


def choose_bodies(tracks: list[Track]) -> list[Track]:
    """The two bodies whose coordinates spread the most, the larger first. Fleeting bodies come last."""
    if len(tracks) == 1:
        return tracks
    people = _rejoin(tracks)
    longest = max(map(len, people))
    return sorted(people, key=lambda body: (len(body) < FLEETING * longest, -_spread(body)))[:PERSONS]


def _rejoin(tracks: list[Track]) -> list[Track]:
    """The sensor gives a new id to a person whom it lost and found again."""
    people: list[Track] = []
    for track in sorted(tracks, key=lambda track: track.frames[0]):
        distances = [_distance(person, track) for person in people]
        if min(distances, default=np.inf) > REJOIN_DISTANCE:
            people.append(track)
            continue
        nearest = int(np.argmin(distances))
        frames = np.concatenate([people[nearest].frames, track.frames])
        poses = np.concatenate([people[nearest].coordinates, track.coordinates])
        order = frames.argsort()
        people[nearest] = Track(frames[order], poses[order])
    return people


def _distance(person: Track, newcomer: Track) -> float:
    """From where `person` was last seen to where `newcomer` appears. Infinite if they share a frame."""
    if np.isin(newcomer.frames, person.frames).any():
        return np.inf
    last = person.coordinates[np.searchsorted(person.frames, newcomer.frames[0]) - 1]
    before, after = (np.nanmean(pose, axis=0, dtype=np.float64) for pose in (last, newcomer.coordinates[0]))
    return float(np.linalg.norm(before - after))


def _spread(body: Track) -> float:
    """The standard deviations of x, y and z over all frames and joints, summed."""
    axes = np.array(body.coordinates.reshape(-1, 3).T, dtype=np.float64, order="C")
    return float(np.nanstd(axes, axis=1).sum())
