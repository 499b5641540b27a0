"""Lines of bare numbers, as Kinect programs export them: one frame a line, and a few numbers a joint."""

from collections.abc import Sequence

import numpy as np

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.body.fit import spread
from fedgraph.data.formats.common.column_groups import Grouping, group_columns
from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import clock_seconds, frame_rate, place_frames
from fedgraph.data.formats.common.layout_choice import (
    CONNECTED,
    Reading,
    choose_layout,
    inferred,
    sample_of,
    upright,
    with_own_up,
)
from fedgraph.data.formats.common.named_joints import match_names
from fedgraph.data.formats.common.number_rows import NumberRows, read_number_rows
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.common.third_number import without_confidence
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

NAME = "Kinect text"

_SENSORS = {25: "ntu25", 20: "ucla20"}
# These have as many joints as a Kinect v2. A folder may declare one of them for its other files.
_OTHER_TOOLS = ("body25", "body25b", "mmasd25")


def recognises(source: Source) -> bool:
    return source.number_rows is not None


def read(source: Source) -> Recording:
    return _read_rows(source.number_rows, source.name, source.declared)


def read_kinect_text(text: str, name: str, declared: Sequence[Layout]) -> Recording:
    """The recording in text that is known to be of this format."""
    return _read_rows(read_number_rows(text, name), name, declared)


def _read_rows(rows: NumberRows | None, name: str, declared: Sequence[Layout]) -> Recording:
    if rows is None or not rows.values.size:
        raise InputError(f"{name} has no lines of numbers. Export it again.")
    grouping = group_columns(rows.values, name, declared, list(_SENSORS), len(rows.joints))
    poses, notices = grouping.poses, rows.notices
    reading = (
        match_names(rows.joints, poses, name, declared) if rows.joints else _choose(grouping, name, declared)
    )
    if grouping.has_bare_third:
        poses, doubts = without_confidence(poses, reading, name)
        notices = [*notices, *doubts]
    counters = rows.values[:, : grouping.before].T
    frames, positions = _place(rows, counters, name)
    clocks: list[tuple[Floats, float | None]] = [(clock_seconds(rows.labels), 1)] if rows.labels else []
    # A column that was taken for the frame numbers cannot also be the time.
    clocks += [(times, None) for times in counters if (times != frames.start + frames.step * positions).any()]
    fps = next(filter(None, (frame_rate(frames, positions, *clock) for clock in clocks)), None)
    return Detections(name, poses, frames, positions, notices, fps).without_repeats().recording(reading)


def _choose(grouping: Grouping, name: str, declared: Sequence[Layout]) -> Reading:
    poses = grouping.poses
    sensor = None if grouping.is_flat else _SENSORS.get(poses.shape[1])
    possible = [layout for layout in declared if layout.name not in _OTHER_TOOLS]
    if sensor and len(possible) < len(declared) and spread(sample_of(poses), get_layout(sensor)) <= CONNECTED:
        declared = possible
    reading = choose_layout(poses, name, declared, sensor)
    if reading.layout.name != sensor:
        reading = inferred(reading, declared)
    # A plain export is in the sensor's axes. Other columns mean that a program has been at work on it.
    return with_own_up(reading, poses) if grouping.is_plain else upright(reading, poses)


def _place(rows: NumberRows, counters: Floats, name: str) -> tuple[range, Indices]:
    """The frames, by the first column that counts up, or else by line."""
    for column in counters:
        steps = np.diff(column)
        if (steps >= 0).all() and 5 * (steps > 0).sum() >= len(steps):
            return place_frames(column, name)
    return range(rows.count), rows.positions
