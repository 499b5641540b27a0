"""NTU RGB+D's `.skeleton` files.

Line 1 is the frame count. A frame is its body count and then, for each body, a line that starts with
its id, the joint count, and one line of twelve fields per joint, starting with x, y and z.
"""

import numpy as np

from fedgraph.config.data import MAX_FRAMES
from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.files import read_file
from fedgraph.data.formats.common.layout_choice import Reading, checked
from fedgraph.data.formats.common.source import Source
from fedgraph.data.recording import Recording
from fedgraph.data.tracking import Track, stack_tracks
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout

NAME = "NTU"

JOINTS = 25
MAX_BODY_IDS = 256
PERSONS = 2
# A body with a new id continues a lost one if they are this close, in metres.
REJOIN_DISTANCE = 1.0
# A body seen for less than this share of the longest one's frames is probably furniture.
FLEETING = 0.2
# The last field is read only to prove that the line is whole.
_COLUMNS = (0, 1, 2, 11)


def recognises(source: Source) -> bool:
    return source.is_one_file and source.suffix == ".skeleton"


def read(source: Source) -> Recording:
    content = read_file(source.files[0])
    try:
        clip = read_ntu_skeleton(content)
    except InputError as reason:
        raise InputError(f"{source.name}: {reason}.") from None
    reading = checked(Reading.in_order(get_layout("ntu25")), clip[0], source.name)
    return Recording.of_clip(clip, reading.layout, source.name, reading.notices)


def read_ntu_skeleton(content: bytes) -> Floats:
    """The two main bodies, or the only one, as (persons, frames, 25, 3). What is missing is NaN.

    Raises:
        InputError: With the reason, but not the path, if the clip cannot be used.
    """
    lines = content.removeprefix(b"\xef\xbb\xbf").decode("latin1").split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    if not lines:
        raise InputError("it is empty")
    length, frames, owners, rows = _find_bodies(lines)
    if not rows:
        raise InputError(f"none of its {length} frames has a body")
    poses = _read_joints(rows)
    seen = ~np.isnan(poses[..., 0]).all(axis=1)
    if not seen.any():
        raise InputError("every joint of every body is zero or NaN")
    times, ids, poses = np.array(frames)[seen], np.array(owners)[seen], poses[seen]
    tracks = [Track(times[ids == body], poses[ids == body]) for body in np.unique(ids)]
    return stack_tracks(choose_bodies(tracks), length)


def _find_bodies(lines: list[str]) -> tuple[int, list[int], list[int], list[str]]:
    """The frame count; each sighting's frame and body number; and all their joints' lines."""
    # Ids stay text: their 17 digits do not fit a float.
    numbers: dict[str, int] = {}
    frames: list[int] = []
    owners: list[int] = []
    rows: list[str] = []
    length = frame = at = 0
    try:
        length = int(lines[at])
        if not 0 <= length <= MAX_FRAMES:
            raise ValueError
        at += 1
        for frame in range(length):
            bodies, in_frame = int(lines[at]), set()
            at += 1
            for _ in range(bodies):
                body = lines[at].lstrip().partition(" ")[0]
                while body in in_frame:
                    body += "'"
                in_frame.add(body)
                at += 1
                if int(lines[at]) != JOINTS:
                    raise ValueError
                if at + JOINTS >= len(lines):
                    raise IndexError
                rows += lines[at + 1 : at + 1 + JOINTS]
                at += 1 + JOINTS
                frames.append(frame)
                owners.append(numbers.setdefault(body, len(numbers)))
                if len(numbers) > MAX_BODY_IDS:
                    raise ValueError
    except IndexError:
        raise InputError(f"it is cut off in frame {frame + 1} of {length}; download it again") from None
    except ValueError:
        raise InputError(
            f"line {at + 1} is not as in an NTU skeleton file with {JOINTS} joints; download it again"
        ) from None
    if at < len(lines):
        raise InputError(f"it goes on after the {length} frames that line 1 promises; download it again")
    return length, frames, owners, rows


def _read_joints(rows: list[str]) -> Floats:
    """(sightings, 25, 3). The sensor writes a joint that it lost as NaN or as 0, 0, 0."""
    broken = InputError("a joint's line is cut off or holds something other than numbers; download it again")
    if not rows[0].strip():
        raise broken
    try:
        table = np.loadtxt(rows, np.float32, comments=None, usecols=_COLUMNS, ndmin=2)
    except ValueError:
        raise broken from None
    if len(table) != len(rows):
        raise broken
    x, y, z, _ = table.T
    table[~(np.isfinite(x) & np.isfinite(y) & np.isfinite(z)) | ((x == 0) & (y == 0) & (z == 0))] = np.nan
    return table[:, :3].reshape(-1, JOINTS, 3)


def choose_bodies(tracks: list[Track]) -> list[Track]:
    """The two bodies whose coordinates spread the most, the larger first. Fleeting bodies come last.

    The choice never looks at the action, since the number of bodies kept would then give the label away.
    """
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
