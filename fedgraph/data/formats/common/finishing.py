"""The steps after any format's reader: outliers, the picture's size, the choice of a person, and warnings."""

from dataclasses import dataclass, replace

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.measurements import is_on_floor, steady_up
from fedgraph.data.body.outliers import find_outliers, outlier_notice
from fedgraph.data.body.statistics import quantile, some_frames
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.data.tracking import Track
from fedgraph.data.transforms.axes import turning
from fedgraph.errors import InputError, unknown_name
from fedgraph.skeleton.layout import UP_AXES

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
SWAP_X_AND_Y = "Unless the person is lying down, swap x and y: MoveNet's own output has y first."
_USUAL_PERSONS = 2
# 29.97 frames a second are usually called 30.
_SAME_RATE = 0.02
_KINECTS = ("ntu25", "ucla20", "utd20", "azure32")


@dataclass(frozen=True)
class Options:
    """What a file may not say about itself.

    Attributes:
        size: The picture's width and height, for coordinates that are fractions of it.
        fps: The frame rate. It replaces the file's own.
        person: The one track to keep, counted from 1.
        up: The file's upward axis, where it is not the layout's. The coordinates are turned onto that.
        length_unit: One of `METRES`. The coordinates are converted to metres.
    """

    size: tuple[float, float] | None = None
    fps: float | None = None
    person: int | None = None
    up: str | None = None
    length_unit: str | None = None

    def __post_init__(self) -> None:
        if self.size is not None and not (len(self.size) == 2 and all(0 < side < 1e6 for side in self.size)):
            raise InputError(f"The picture's size is {self.size}. Give its width and height in pixels.")
        if self.fps is not None and not 0 < self.fps < 1e6:
            raise InputError(f"The frame rate is {self.fps}. Give the number of frames in a second.")
        if self.up not in (None, *UP_AXES):
            raise unknown_name("up axis", self.up, UP_AXES)
        if self.length_unit not in (None, *METRES):
            raise unknown_name("length unit", self.length_unit, METRES)


NO_OPTIONS = Options()


def finish(recording: Recording, options: Options) -> Recording:
    """A recording as its format's reader returned it, cleaned and with `options` applied."""
    recording = _converted(_without_outliers(recording), options)
    if options.fps:
        recording = replace(recording, fps=options.fps).with_notices(*_rate_notices(recording, options.fps))
    if options.size:
        recording = replace(recording, size=options.size)
    if not recording.tracks:
        return recording
    poses = some_frames(max(recording.tracks, key=len).coordinates, 8)
    if recording.layout.up == "-y" and not recording.is_metric and are_fractions(poses):
        recording = _in_pixels(recording, options.size)
    recording = recording.with_notices(*_up_notices(recording, poses))
    if options.person is not None:
        return recording.only(options.person)
    return recording.with_notices(*_people_notices(recording))


def are_fractions(poses: Floats) -> bool:
    """Whether x and y are fractions of a picture. MediaPipe also places joints beyond its edges."""
    x, y = poses[..., 0], poses[..., 1]
    inside = (np.abs(x - 0.5) <= 0.5) & (np.abs(y - 0.5) <= 0.5)
    # Metres around the hips have half of their joints at a negative x, and the head at a negative y.
    if inside.sum() <= 0.5 * (x == x).sum() or (x < 0).sum() > 0.25 * inside.sum():
        return False
    return bool(abs(quantile(poses[..., 2].ravel())) < 1)


def _without_outliers(recording: Recording) -> Recording:
    tracks, points, frames = [], [], set()
    for track in recording.tracks:
        found = find_outliers(track.coordinates)
        if not found.any():
            tracks.append(track)
            continue
        points.append(track.coordinates[found])
        frames |= {recording.frames[at] for at in track.frames[found.any(axis=1)]}
        poses = np.where(found[..., None], np.nan, track.coordinates)
        seen = ~np.isnan(poses[..., 0]).all(axis=1)
        tracks += [Track(track.frames[seen], poses[seen])] if seen.any() else []
    if not points:
        return recording
    notice = outlier_notice(recording.name, np.concatenate(points), sorted(frames))
    return replace(recording, tracks=tracks).with_notices(notice)


def _converted(recording: Recording, options: Options) -> Recording:
    """The recording with its layout's up axis and in metres, if `options` says that it has others."""
    up, scale = options.up or recording.layout.up, METRES[options.length_unit or "m"]
    if up == recording.layout.up and scale == 1:
        return recording
    matrix = turning(up, recording.layout.up) * np.float32(scale)
    return replace(recording, tracks=[Track(t.frames, t.coordinates @ matrix) for t in recording.tracks])


def _in_pixels(recording: Recording, size: tuple[float, float] | None) -> Recording:
    if size is None:
        message = (
            f"{recording.name} gives x and y as fractions of the picture, which distorts the body unless the "
            "picture is square. Give the picture's size, in the manifest's `width` and `height` columns."
        )
        return recording.with_notices(Notice("picture_size", message, recording.name))
    factors = np.array([*size, size[0]], np.float32)  # MediaPipe's z has the scale of its x
    tracks = [Track(track.frames, track.coordinates * factors) for track in recording.tracks]
    return replace(recording, tracks=tracks)


def _rate_notices(recording: Recording, given: float) -> list[Notice]:
    """One rate is easily given for many files, of which some have another."""
    if recording.fps is None or abs(given / recording.fps - 1) <= _SAME_RATE:
        return []
    message = (
        f"{recording.name} states {recording.fps:.4g} frames a second, but is read at the {given:g} that "
        "were given, which changes all its times. If the file is right, give no fps for it."
    )
    return [Notice("frame_rate", message, recording.name)]


def _up_notices(recording: Recording, poses: Floats) -> list[Notice]:
    """A warning for a body that is upside down, or that stands along z. One that lies down gets none."""
    stated, found = recording.layout.up, steady_up(poses, recording.layout)
    if found is None or found == stated:
        return []
    # A Kinect's z is the distance from it, so a body along z is lying down. Other tools may have z up.
    is_standing = found == "z" and (is_on_floor(poses) or recording.layout.name not in _KINECTS)
    # With z up, someone who lies along y is on the floor. Otherwise these are a camera's axes.
    is_standing |= stated == "z" and found.endswith("y") and np.fmin.reduce(poses[..., 2], axis=None) > 1
    if found == "-x" and recording.layout.name == "coco17" and are_fractions(poses):
        remedy = SWAP_X_AND_Y
    elif is_standing or found.lstrip("-") == stated.lstrip("-"):
        remedy = f"Unless the person really was that way up, write {found} in the manifest's `up` column."
    else:
        return []
    message = f"{recording.name}: the head points along {found}, but it was read with {stated} up. {remedy}"
    return [Notice("up_axis", message, recording.name)]


def _people_notices(recording: Recording) -> list[Notice]:
    if len(recording.tracks) == 1:
        return []
    kept, dropped = recording.people(recording.span())
    if not dropped and (len(kept) <= _USUAL_PERSONS or recording.is_ordered):
        return []
    dropping = f"{len(dropped)} brief or extra one(s) were dropped, and " if dropped else ""
    message = (
        f"{recording.name} has {len(kept) + len(dropped)} tracks: {dropping}by default a model sees only the "
        f"first {min(len(kept), _USUAL_PERSONS)}. See them with `fedgraph data show`, and choose one with "
        "the manifest's `person` column."
    )
    return [Notice("dropped_tracks", message, recording.name)]
