"""Finds each joint's x, y, z and confidence, and the frame's number and time, in a table's header."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.frame_numbers import as_rate, clock_seconds
from fedgraph.data.formats.common.numbers import is_number, parse_numbers, parse_whole_number
from fedgraph.data.formats.common.points import as_points
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.tables import Table, without_empty_end
from fedgraph.errors import InputError
from fedgraph.skeleton.joint_names import parse_joint_name
from fedgraph.text import snake_case

_CONFIDENCES = (
    "v vis visibility c conf confidence confidence_level score likelihood prob tracking_state state"
)
FIELDS = {"x": 0, "y": 1, "z": 2} | dict.fromkeys(_CONFIDENCES.split(), 3)

_FIELD = "|".join(FIELDS)
_UNIT = r"(?:_(?:[cm]?m|px|pixels?|pos|position|coord))?"
_FIELD_LAST = re.compile(rf"(?P<joint>.+?)(?:_|(?<=\d))(?P<field>{_FIELD}){_UNIT}")
_FIELD_FIRST = re.compile(rf"(?P<field>{_FIELD})(?:_|(?=\d))(?P<joint>.+)")
_FIELD_JOINED = re.compile(rf"(?P<joint>.+?)(?P<field>{_FIELD})")
_NO_POSITION = re.compile(
    r"(^|_)(q|quat|quaternion|rot|rotation|ori|orientation|angle|vel|velocity|acc)(_|$)"
)
_FRAME = re.compile(r"frame_?(number|num|nr|no|id|index|idx|count)?")
_TIME = re.compile(
    r"((relative|elapsed|frame|video)_?)?(time_?(stamp)?|t|seconds)(_?(?P<unit>[mun]?s(ec(onds?)?)?))?"
)
_RATE = re.compile(r"fps|frame_?rate")
_LONE_FIELD = re.compile(rf"(?:(?:pos|position)_)?(?P<field>{_FIELD}){_UNIT}")
_UNITS = {"s": 1, "m": 1e3, "u": 1e6, "n": 1e9}


def find_column(header: list[str], pattern: re.Pattern[str]) -> int | None:
    """The matching column with the longest heading: `landmark_id` before `id`."""
    matching = [column for column, heading in enumerate(header) if pattern.fullmatch(heading)]
    return max(matching, key=lambda column: len(header[column]), default=None)


def joint_columns(header: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """For each point with a coordinate, its (field, column) pairs."""
    columns = defaultdict(list)
    for column, heading in enumerate(header):
        match = _FIELD_LAST.fullmatch(heading) or _FIELD_FIRST.fullmatch(heading)
        if not match and (joined := _FIELD_JOINED.fullmatch(heading)) and not parse_joint_name(heading):
            match = joined if parse_joint_name(joined["joint"]) else None
        if match and not _NO_POSITION.search(match["joint"]):
            columns[match["joint"]].append((FIELDS[match["field"]], column))
    return {joint: found for joint, found in columns.items() if any(field < 3 for field, _ in found)}


def field_columns(header: Sequence[str]) -> dict[int, int]:
    """In a table with a row for each joint, the column of each field: `x`, `position_x` or `x_mm`."""
    matches = [(match, at) for at, heading in enumerate(header) if (match := _LONE_FIELD.fullmatch(heading))]
    # Of `x` and `x_px`, the plain heading comes last, and so is the one that stays.
    matches.sort(key=lambda pair: pair[0][0] in FIELDS)
    return {FIELDS[match["field"]]: column for match, column in matches}


def read_joint_columns(table: Table, name: str) -> tuple[list[str], Floats]:
    """The names of the table's points, and (rows, points, 3)."""
    columns = joint_columns(table.header)
    axes = {joint: sorted(field for field, _ in found if field < 3) for joint, found in columns.items()}
    wanted = [0, 1, 2] if sum(2 in own for own in axes.values()) > len(axes) / 4 else [0, 1]
    groups = {_group(joint) for joint, own in axes.items() if own == wanted}
    for joint, own in axes.items():
        if own == wanted:
            continue
        if _group(joint) in groups or not groups:
            letters = ", ".join("xyz"[axis] for axis in own)
            raise InputError(
                f"{name}, line {table.line}: '{joint}' has the columns {letters}. "
                "Give every joint one x, one y and, in 3D, one z."
            )
        del columns[joint]  # such as the corner of a box
    cells = [(joint, *pair) for joint, found in enumerate(columns.values()) for pair in dict(found).items()]
    joint_of, field_of, column_of = np.array(cells).T
    fields = np.full((len(table.rows), len(columns), 4), np.nan)
    fields[:, joint_of, field_of] = column_numbers(table.rows, column_of.tolist(), name)
    last = joint_of[column_of.argmax()]
    is_filled = ~np.isnan(fields[..., :3]).all(axis=0)
    if is_filled[last].any() and (is_filled[last] != is_filled.any(axis=0)).any():
        raise InputError(
            f"{name}: no row has all the coordinates of '{list(columns)[last]}', so the headings on line "
            f"{table.line} may be over the wrong columns. Give each column one heading."
        )
    return list(columns), points_of(fields)


def _group(point: str) -> str:
    """What the names of one set of points have in common."""
    parsed = parse_joint_name(point)
    return parsed.affix if parsed else re.sub(r"\d+", "#", point) if point[-1].isdigit() else ""


def points_of(fields: Floats) -> Floats:
    """From (..., 4) fields, of which the table may lack z and the confidence."""
    return as_points(fields[..., : 2 if np.isnan(fields[..., 2]).all() else 3], fields[..., 3])


def column_numbers(rows: list[Row], columns: list[int], name: str) -> Floats:
    return parse_numbers([row.with_cells([row.cells[column] for column in columns]) for row in rows], name)


def frame_numbers(table: Table, name: str) -> Floats | None:
    """Each row's frame number, if the table has them."""
    column = find_column(table.header, _FRAME)
    if column is None or not any(row.cells[column] and is_number(row.cells[column]) for row in table.rows):
        return None
    lines = {row.cells[column]: row.line for row in reversed(table.rows)}
    numbers = {cell: parse_whole_number(cell, f"{name}, line {line}") for cell, line in lines.items()}
    return np.array([numbers[row.cells[column]] for row in table.rows], dtype=np.float64)


def time_column(table: Table) -> int | None:
    return find_column(table.header, _TIME)


def row_times(table: Table, rows: list[Row]) -> tuple[Floats, float | None]:
    """The time of each of `rows`, NaN if it has none, and how many make a second if the table says."""
    column = time_column(table)
    if column is None:
        return np.full(len(rows), np.nan), None
    try:
        times = column_numbers(rows, [column], "")[:, 0]
    except InputError:
        return clock_seconds([row.cells[column] for row in rows]), 1
    match = _TIME.fullmatch(table.header[column])
    return times, _UNITS[match["unit"][0]] if match and match["unit"] else None


def stated_rate(table: Table) -> float | None:
    """The frame rate in an `fps` column, if the table has one."""
    column = find_column(table.header, _RATE)
    return None if column is None else as_rate(table.rows[0].cells[column])


def is_row_of_fields(row: Row) -> bool:
    """Whether the row is the lower half of a header: x, y, z, x, y, z and so on."""
    cells = [cell.lower() for cell in row.cells]
    return cells.count("x") == cells.count("y") > 1


def stacked_header(names: Row, fields: Row) -> Row:
    """One header from a row of joints' names, over their first or all columns, and a row of fields."""
    above = names.cells + [""] * len(fields.cells)
    headings, joint = [], ""
    for upper, lower in zip(above, fields.cells, strict=False):
        joint = upper or joint
        headings.append(f"{joint}_{lower}" if snake_case(lower) in FIELDS else lower or upper)
    return Row(fields.line, without_empty_end(headings))
