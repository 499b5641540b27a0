"""The CSV files of MMASD+: one person, one frame a row, `<joint>_x`, `_y` and `_z` for 25 joints."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.readers.table import split_rows
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.text import decode_text, snake_case

LAYOUT = "mmasd25"


def read_mmasd_csv(content: bytes) -> Floats:
    """(frames, 25, 3). A row that cannot be read is a frame of NaN, and a joint at exactly 0, 0, 0 is NaN."""
    rows = [row.cells for row in split_rows(decode_text(content, "the file"), ",", "the file")]
    if len(rows) < 2:
        raise InputError("it has no frames")
    header = [snake_case(heading).replace("foot_index", "foot") for heading in rows[0]]
    wanted = [f"{joint}_{axis}" for joint in get_layout(LAYOUT).joints for axis in "xyz"]
    missing = [heading for heading in wanted if heading not in header]
    if missing:
        raise InputError(
            f"its header lacks {len(missing)} of the {len(wanted)} columns, such as {missing[0]}"
        )

    columns = [header.index(heading) for heading in wanted]
    frames = np.full((len(rows) - 1, len(wanted)), np.nan)
    for frame, cells in zip(frames, rows[1:], strict=True):
        try:
            frame[:] = [float(cells[column] or "nan") for column in columns]
        except (ValueError, IndexError):
            continue
    joints = frames.reshape(len(frames), -1, 3)
    joints[~joints.any(axis=2)] = np.nan
    return joints
