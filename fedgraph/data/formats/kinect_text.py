"""Kinect exports: one frame a line and no header, with 3 numbers a joint, or 4 with a tracking state."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.frame_numbers import place_frames
from fedgraph.data.formats.common.layout_choice import LayoutError, declared_layout
from fedgraph.data.formats.common.layout_fit import misfit_notices
from fedgraph.data.formats.common.limits import check_size
from fedgraph.data.formats.common.numbers import is_number, parse_numbers
from fedgraph.data.formats.common.tables import MAX_TITLE_ROWS, SEPARATORS, Row, split_rows, without_empty_end
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.data.formats.landmark_table import MIN_VISIBILITY
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording, tracks_of
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.text import first_few

_SENSORS = {25: "ntu25", 20: "ucla20"}
# These have as many joints as a Kinect v2, but their tools write no such text.
_OTHER_TOOLS = ("body25", "mmasd25")
# Split at its commas, such a line would pass for numbers with spaces between their thousands.
_SPACED_DECIMAL_COMMAS = re.compile(r"(?<!\S)(?:-?\d+,\d+ +){5}")
_MIN_NUMBERS = 6
_TRACKED = 2


def read_kinect_text(text: str, name: str, declared: Sequence[Layout]) -> Recording:
    """One person's recording. A line of another length than the rest is a gap."""
    rows = _data_rows(text, name)
    widths = [len(without_empty_end(row.cells)) for row in rows]
    width = Counter(widths).most_common(1)[0][0]
    is_whole = [filled <= width <= len(row.cells) for row, filled in zip(rows, widths, strict=True)]
    whole = [Row(row.line, row.cells[:width]) for row, ok in zip(rows, is_whole, strict=True) if ok]
    values = parse_numbers(whole, name)
    layout, is_numbered, per_joint = _interpret(values, declared, name)

    if is_numbered:
        frames, positions = place_frames(values[:, 0], name)
    else:
        frames, positions = range(len(rows)), np.flatnonzero(is_whole)
    check_size(len(frames), layout.num_joints, name)
    fields = values[:, int(is_numbered) :].reshape(len(values), layout.num_joints, per_joint)
    joints = np.zeros((len(values), layout.num_joints, 3), np.float32)
    joints[..., :per_joint] = fields[..., :3]
    unseen = ~np.isfinite(joints).all(axis=2) | unseen_zeros(joints)
    joints[unseen | (fields[..., 3:] < MIN_VISIBILITY).any(axis=2)] = np.nan
    clip = np.full((1, len(frames), layout.num_joints, 3), np.nan, np.float32)
    clip[0, positions] = joints

    notices = misfit_notices(clip, layout)
    if broken := [str(row.line) for row, ok in zip(rows, is_whole, strict=True) if not ok]:
        lines = first_few(broken, 5)
        notices.append(f"{name}, line {lines}: not {width} numbers like the other lines, so kept as a gap.")
    return Recording(
        name, layout, frames, tracks_of(clip), notices=[Notice("layout", text) for text in notices]
    )


def _is_data(row: Row) -> bool:
    cells = without_empty_end(row.cells)
    numbers = sum(is_number(cell) for cell in cells)
    return numbers >= _MIN_NUMBERS and numbers > 0.9 * len(cells)


def _data_rows(text: str, name: str) -> list[Row]:
    """The rows from the first one of numbers on. Later lines without any are comments or repeated titles."""
    opening = text[: 2**16]
    for separator in (" ",) if _SPACED_DECIMAL_COMMAS.search(opening) else SEPARATORS:
        if first := next(
            filter(_is_data, islice(split_rows(opening, separator, name), MAX_TITLE_ROWS + 1)), None
        ):
            rows = (row for row in split_rows(text, separator, name) if row.line >= first.line)
            return [row for row in rows if any(cell and is_number(cell) for cell in row.cells[:3])]
    raise InputError(
        f"{name} has neither a header with each joint's x and y, nor lines of numbers. "
        "Write one frame a line, with x, y and z for each joint."
    )


def _interpret(values: Floats, declared: Sequence[Layout], name: str) -> tuple[Layout, bool, int]:
    """The layout, whether a frame number comes first, and the numbers per joint."""
    width = values.shape[1]
    readings = []
    for is_numbered in (False, True) if (np.diff(values[:, 0]) > 0).all() else (False,):
        for per_joint in (3, 4, 2):
            count, spare = divmod(width - is_numbered, per_joint)
            states = values[:, is_numbered + 3 :: 4]
            if not spare and (per_joint != 4 or not ((states < 0) | (states > _TRACKED)).any()):
                readings.append((count, is_numbered, per_joint))
    for count, is_numbered, per_joint in readings:
        possible = [layout for layout in declared if per_joint == 2 or layout.name not in _OTHER_TOOLS]
        if layout := declared_layout(count, possible, name):
            return layout, is_numbered, per_joint
    for count, is_numbered, per_joint in readings:
        if count in _SENSORS and per_joint > 2:
            return get_layout(_SENSORS[count]), is_numbered, per_joint
    known = "".join(f", or the {layout.num_joints} of layout '{layout.name}'" for layout in declared)
    raise LayoutError(
        f"{name} has {width} numbers a line, which are not a Kinect's 20 or 25 joints{known}. "
        "Pass its --layout; with decimal commas, separate the numbers with semicolons."
    )
