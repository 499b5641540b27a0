"""The CSV files of MMASD+: one person, one frame a row, `<joint>_x`, `_y` and `_z` for 25 joints."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.numbers import parse_numbers
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.tables import find_table
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.text import decode_text

LAYOUT = "mmasd25"

_NAME = "the file"  # the caller adds the path


def read_mmasd_csv(content: bytes) -> Floats:
    """(frames, 25, 3). A row that cannot be read is a frame of NaN, and a joint at exactly 0, 0, 0 is NaN."""
    wanted = [f"{joint}_{axis}" for joint in get_layout(LAYOUT).joints for axis in "xyz"]
    table = find_table(decode_text(content, _NAME), _NAME, lambda header: not {*wanted}.isdisjoint(header))
    if table is None:
        raise InputError(f"it has no header with columns such as {wanted[0]}")
    header = [heading.replace("foot_index", "foot") for heading in table.header]
    if missing := [heading for heading in wanted if heading not in header]:
        raise InputError(
            f"its header lacks {len(missing)} of the {len(wanted)} columns, such as {missing[0]}"
        )
    if not table.rows:
        raise InputError("it has no frames")

    columns = [header.index(heading) for heading in wanted]
    frames = np.full((len(table.rows), len(wanted)), np.nan)
    faults = []
    for frame, row in zip(frames, table.rows, strict=True):
        try:
            frame[:] = parse_numbers([Row(row.line, [row.cells[column] for column in columns])], _NAME)
        except InputError as fault:
            faults.append(fault)
    if len(faults) == len(frames):
        raise faults[0]
    joints = frames.reshape(len(frames), -1, 3)
    joints[np.isnan(joints).any(axis=2) | ~joints.any(axis=2)] = np.nan
    return joints
