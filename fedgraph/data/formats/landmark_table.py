"""Tables whose header names or numbers the joints: wide, with a row a frame, or long, with a row a joint."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.formats.common import columns
from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import frame_rate, place_frames
from fedgraph.data.formats.common.layout_choice import checked
from fedgraph.data.formats.common.limits import check_size
from fedgraph.data.formats.common.named_joints import match_names, spelled_as_in
from fedgraph.data.formats.common.numbers import is_number
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.common.tables import Table, table_under
from fedgraph.data.formats.common.third_number import without_pixel_confidence
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.text import snake_case

NAME = "Table with a header"

_JOINT = re.compile(r"(landmark|joint|keypoint|marker|body_?part)_?(id|index|idx|name|type)?|id|name")
_PART = re.compile(r"(landmark_)?type|part")
_PERSON = re.compile(r"(person|body|user|track|tracking|skeleton)_?(id|index|idx)?")


def recognises(source: Source) -> bool:
    return _find_header(source) is not None


def read(source: Source) -> Recording:
    found, name = _find_header(source), source.name
    assert found is not None
    table = table_under(found[0], source.text, found[1], name)
    if not table.rows:
        raise InputError(f"{name} has a header and no frames. Export it again.")
    if _is_long(table.header):
        joints, detections = _read_long(_body_rows(table), name)
        fields = set(columns.field_columns(table.header))
    else:
        joints, detections = _read_wide(table, name)
        fields = {field for found in columns.joint_columns(table.header).values() for field, _ in found}
    if fields == {0, 1, 2}:
        poses, doubts = without_pixel_confidence(detections.poses, name)
        detections = replace(detections, poses=poses, notices=[*detections.notices, *doubts])
    detections = replace(detections, fps=detections.fps or columns.stated_rate(table))
    # Tables with MediaPipe's names are MediaPipe's, even where a smaller layout has those names too.
    reading = spelled_as_in(joints, [get_layout("mediapipe33"), *source.declared])
    if reading is None:
        return detections.recording(match_names(joints, detections.poses, name, source.declared))
    return detections.recording(checked(reading, detections.poses, name))


def _find_header(source: Source) -> tuple[Row, str] | None:
    """The header and the separator."""
    for separator, rows in source.top_rows() if "x" in source.opening else ():
        for above, row in zip([None, *rows], rows, strict=False):
            if "x" not in "".join(row.cells).lower():
                continue
            header = [snake_case(cell) for cell in row.cells]
            if above and columns.is_row_of_fields(row):
                return columns.stacked_header(above, row), separator
            if _is_long(header) or _is_wide(header):
                return row, separator
    return None


def _is_long(header: list[str]) -> bool:
    return {0, 1} <= columns.field_columns(header).keys() and columns.find_column(header, _JOINT) is not None


def _is_wide(header: list[str]) -> bool:
    return sum({0, 1} <= dict(found).keys() for found in columns.joint_columns(header).values()) > 1


def _body_rows(table: Table) -> Table:
    """Without the face and the hands, which a `type` column tells from the pose in Holistic's tables."""
    column = columns.find_column(table.header, _PART)
    rows = [] if column is None else [row for row in table.rows if row.cells[column].lower() == "pose"]
    return replace(table, rows=rows or table.rows)


def _persons(table: Table) -> Indices:
    """A number for each row's person. It is 0 throughout if the table names none."""
    column = columns.find_column(table.header, _PERSON)
    if column is None:
        return np.zeros(len(table.rows), np.int64)
    return np.unique([row.cells[column] for row in table.rows], return_inverse=True)[1]


def _read_wide(table: Table, name: str) -> tuple[list[str], Detections]:
    numbers, persons = columns.frame_numbers(table, name), _persons(table)
    times, unit = columns.row_times(table, table.rows)
    if numbers is None:
        # A row is a frame, unless it shows another person at the same time.
        is_same = (np.diff(times) == 0) & (np.diff(persons) != 0)
        numbers = np.concatenate([[0], np.cumsum(~is_same)])
    frames, positions = place_frames(numbers, name)
    keys = positions * (persons.max() + 1) + persons
    is_new = np.diff(keys, prepend=-1) != 0
    _refuse_repeats(keys[is_new], [table.rows[row] for row in np.flatnonzero(is_new)], "frame", name)
    joints, poses = columns.read_joint_columns(table, name)
    detections = Detections(name, poses, frames, positions, fps=frame_rate(frames, positions, times, unit))
    return joints, detections if persons.any() and is_new.all() else detections.without_repeats()


def _read_long(table: Table, name: str) -> tuple[list[str], Detections]:
    joint_column = columns.find_column(table.header, _JOINT)
    assert joint_column is not None
    usual = {cell: _joint_name(cell) for cell in {row.cells[joint_column] for row in table.rows}}
    names = [usual[row.cells[joint_column]] for row in table.rows]
    numbers, persons = columns.frame_numbers(table, name), _persons(table)
    frames, positions = place_frames(
        _count_frames(table, names, persons) if numbers is None else numbers, name
    )

    joints = {joint: index for index, joint in enumerate(dict.fromkeys(filter(None, names)))}
    if not joints:
        raise InputError(f"{name}: nobody was found in any frame. Leave it out.")
    kept = np.flatnonzero([bool(joint) for joint in names])
    rows, positions = [table.rows[row] for row in kept], positions[kept]
    joint_of = np.array([joints[joint] for joint in names if joint])
    keys = positions * (persons.max() + 1) + persons[kept]
    _, firsts, pose_of = np.unique(keys, return_index=True, return_inverse=True)
    _refuse_repeats(pose_of * len(joints) + joint_of, rows, "landmark of this frame", name)

    check_size(len(firsts), len(joints), name)
    found = columns.field_columns(table.header)
    fields: Floats = np.full((len(firsts), len(joints), 4), np.nan)
    fields[pose_of[:, None], joint_of[:, None], list(found)] = columns.column_numbers(
        rows, [*found.values()], name
    )
    fps = frame_rate(frames, positions[firsts], *columns.row_times(table, [rows[row] for row in firsts]))
    return list(joints), Detections(name, columns.points_of(fields), frames, positions[firsts], fps=fps)


def _joint_name(cell: str) -> str:
    """`11.0` is joint 11, `PoseLandmark.NOSE` the nose, and an empty cell marks a frame with nobody."""
    if is_number(cell):
        whole = re.fullmatch(r"(\d+)([.,]0*)?", cell)
        return whole[1] if whole else ""
    return snake_case(cell).removeprefix("pose_landmark_")


def _count_frames(table: Table, names: list[str], persons: Indices) -> list[int]:
    """Without frame numbers, a frame ends where the time changes or a person's landmark comes again."""
    column = columns.time_column(table)
    times = ["" if column is None else row.cells[column] for row in table.rows]
    # A time that no other row shares says nothing: it is mistyped, or the clock was read for each landmark.
    shared = {time for time, count in Counter(times).items() if time and count > 1}
    numbers, frame, frame_time, is_empty = [], 0, "", False
    seen: set[tuple[int, str]] = set()
    for time, joint, person in zip(times, names, persons.tolist(), strict=True):
        is_later = time in shared and frame_time not in ("", time)
        if seen and (is_later or (person, joint) in seen or not joint or is_empty):
            frame, seen, frame_time = frame + 1, set(), ""
        frame_time, is_empty = time if time in shared else frame_time, not joint
        seen.add((person, joint))
        numbers.append(frame)
    return numbers


def _refuse_repeats(keys: np.ndarray, rows: list[Row], what: str, name: str) -> None:
    first_lines: dict[int, int] = {}
    for key, row in zip(keys.tolist(), rows, strict=True):
        if first_lines.setdefault(key, row.line) != row.line:
            raise InputError(
                f"{name}, line {row.line}: line {first_lines[key]} already gave this {what}. "
                "Keep one recording in each file, and tell people apart with a `person` column."
            )
