"""Landmark tables, as people write them from MediaPipe: wide or long, with joints numbered or named."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from fedgraph.data.formats.common.frame_numbers import place_frames
from fedgraph.data.formats.common.limits import check_size
from fedgraph.data.formats.common.numbers import is_number, parse_numbers, parse_whole_number
from fedgraph.data.formats.common.tables import Row, Table, find_table
from fedgraph.errors import InputError
from fedgraph.text import snake_case

# MediaPipe places every joint, even outside the picture. Below this it is a guess.
MIN_VISIBILITY = 0.1

_FIELDS = {"x": 0, "y": 1, "z": 2} | dict.fromkeys(
    ("v", "vis", "visibility", "conf", "confidence", "score"), 3
)
_FIELD = "|".join(_FIELDS)
_FIELD_LAST = re.compile(rf"(?P<joint>.+?)(?:_|(?<=\d))(?P<field>{_FIELD})")
_FIELD_FIRST = re.compile(rf"(?P<field>{_FIELD})(?:_|(?=\d))(?P<joint>.+)")
_FRAME = re.compile(r"frame_?(number|num|nr|no|id|index|idx|count)?")
_TIME = re.compile(r"time_?(stamp)?(_?(ms|s|sec))?")
_JOINT = re.compile(r"(landmark|joint|keypoint)_?(id|index|idx|name)?|id|name")


@dataclass(frozen=True)
class Landmarks:
    """One person's `values` (frames, joints, 3), the table's names for them, and the frames' numbers."""

    values: np.ndarray
    joints: list[str]
    frames: range


def read_landmarks(text: str, name: object) -> Landmarks | None:
    """The landmarks of a table, or None if no row of the text is a header with x and y columns."""
    table = find_table(text, name, lambda header: _is_long(header) or _is_wide(header))
    if table is None:
        return None
    if not table.rows:
        raise InputError(f"{name} has a header and no frames. Export it again.")
    joints, frames, fields = _read_long(table, name) if _is_long(table.header) else _read_wide(table, name)
    values, visibility = fields[..., :3], fields[..., 3]
    if np.isnan(values[..., 2]).all():
        values[..., 2] = 0
    unseen = np.isnan(values).any(axis=-1) | ~values.any(axis=-1)
    if (visibility > 0).any():  # some tools write the column and never fill it
        unseen |= visibility < MIN_VISIBILITY
    values[unseen] = np.nan
    return Landmarks(values, joints, frames)


def _is_long(header: list[str]) -> bool:
    return {"x", "y"} <= set(header) and _column(header, _JOINT) is not None


def _is_wide(header: list[str]) -> bool:
    return sum({0, 1} <= dict(found).keys() for found in _wide_columns(header).values()) > 1


def _column(header: list[str], pattern: re.Pattern[str]) -> int | None:
    """The matching column with the most telling heading: `landmark_id` before `id`."""
    matching = [column for column, heading in enumerate(header) if pattern.fullmatch(heading)]
    return max(matching, key=lambda column: len(header[column]), default=None)


def _wide_columns(header: list[str]) -> dict[str, list[tuple[int, int]]]:
    """For each joint with a coordinate, its (field, column) pairs."""
    columns = defaultdict(list)
    for column, heading in enumerate(header):
        if match := _FIELD_LAST.fullmatch(heading) or _FIELD_FIRST.fullmatch(heading):
            columns[match["joint"]].append((_FIELDS[match["field"]], column))
    return {joint: found for joint, found in columns.items() if dict(found).keys() - {3}}


def _numbers(rows: list[Row], columns: list[int], name: object) -> np.ndarray:
    return parse_numbers([Row(row.line, [row.cells[column] for column in columns]) for row in rows], name)


def _frame_numbers(table: Table, name: object) -> np.ndarray | None:
    column = _column(table.header, _FRAME)
    if column is None or not any(row.cells[column] and is_number(row.cells[column]) for row in table.rows):
        return None
    lines = {row.cells[column]: row.line for row in reversed(table.rows)}
    numbers = {cell: parse_whole_number(cell, f"{name}, line {line}") for cell, line in lines.items()}
    return np.array([numbers[row.cells[column]] for row in table.rows], dtype=np.float64)


def _read_wide(table: Table, name: object) -> tuple[list[str], range, np.ndarray]:
    columns = _wide_columns(table.header)
    axes = {joint: sorted(field for field, _ in found if field < 3) for joint, found in columns.items()}
    for joint, own in axes.items():
        if own != ([0, 1, 2] if any(2 in each for each in axes.values()) else [0, 1]):
            letters = ", ".join("xyz"[axis] for axis in own)
            raise InputError(
                f"{name}, line {table.line}: '{joint}' has the columns {letters}. "
                "Give every joint one x, one y and, in 3D, one z."
            )
    numbers = _frame_numbers(table, name)
    frames, positions = place_frames(np.arange(len(table.rows)) if numbers is None else numbers, name)
    _refuse_repeats(positions, table.rows, "frame", name)
    cells = [(joint, *pair) for joint, found in enumerate(columns.values()) for pair in dict(found).items()]
    joint_of, field_of, column_of = np.array(cells).T
    check_size(len(frames), len(columns), name)
    fields = np.full((len(frames), len(columns), 4), np.nan)
    fields[positions[:, None], joint_of, field_of] = _numbers(table.rows, column_of.tolist(), name)
    return list(columns), frames, fields


def _read_long(table: Table, name: object) -> tuple[list[str], range, np.ndarray]:
    joint_column = _column(table.header, _JOINT)
    assert joint_column is not None
    usual = {cell: _joint_name(cell) for cell in {row.cells[joint_column] for row in table.rows}}
    names = [usual[row.cells[joint_column]] for row in table.rows]
    numbers = _frame_numbers(table, name)
    frames, positions = place_frames(_count_frames(table, names) if numbers is None else numbers, name)

    joints = {joint: index for index, joint in enumerate(dict.fromkeys(filter(None, names)))}
    if not joints:
        raise InputError(f"{name}: nobody was found in any frame. Leave it out.")
    rows = [row for row, joint in zip(table.rows, names, strict=True) if joint]
    positions = positions[[bool(joint) for joint in names]]
    joint_of = np.array([joints[joint] for joint in names if joint])
    _refuse_repeats(positions * len(joints) + joint_of, rows, "landmark of this frame", name)

    columns = {_FIELDS[heading]: column for column, heading in enumerate(table.header) if heading in _FIELDS}
    check_size(len(frames), len(joints), name)
    fields = np.full((len(frames), len(joints), 4), np.nan)
    fields[positions[:, None], joint_of[:, None], list(columns)] = _numbers(
        rows, list(columns.values()), name
    )
    return list(joints), frames, fields


def _joint_name(cell: str) -> str:
    """`11.0` is joint 11, `PoseLandmark.NOSE` the nose, and an empty cell marks a frame with nobody."""
    if is_number(cell):
        whole = re.fullmatch(r"(\d+)([.,]0*)?", cell)
        return whole[1] if whole else ""
    return snake_case(cell).removeprefix("pose_landmark_")


def _count_frames(table: Table, names: list[str]) -> list[int]:
    """Without frame numbers, a frame ends where the time changes or a landmark comes round again."""
    column = _column(table.header, _TIME)
    times = ["" if column is None else row.cells[column] for row in table.rows]
    # A time that no other row shares says nothing: it is mistyped, or the clock was read for each landmark.
    shared = {time for time, count in Counter(times).items() if time and count > 1}
    numbers, frame, frame_time = [], 0, ""
    seen: set[str] = set()
    for time, joint in zip(times, names, strict=True):
        is_later = time in shared and frame_time not in ("", time)
        if seen and (is_later or joint in seen or not joint or "" in seen):
            frame, seen, frame_time = frame + 1, set(), ""
        frame_time = time if time in shared else frame_time
        seen.add(joint)
        numbers.append(frame)
    return numbers


def _refuse_repeats(keys: np.ndarray, rows: list[Row], what: str, name: object) -> None:
    first_lines: dict[int, int] = {}
    for key, row in zip(keys.tolist(), rows, strict=True):
        if first_lines.setdefault(key, row.line) != row.line:
            raise InputError(
                f"{name}, line {row.line}: line {first_lines[key]} already gave this {what}. "
                "Keep one person and one recording in each file."
            )
