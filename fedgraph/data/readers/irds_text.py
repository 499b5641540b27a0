"""IntelliRehabDS's simplified files: one frame a line, 75 comma-separated numbers."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.errors import InputError

JOINTS = 25


def read_irds_text(content: bytes) -> Floats:
    """(frames, 25, 3). An unreadable line is a frame of NaN, and a joint at exactly 0, 0, 0 is NaN."""
    text = content.decode("utf-8-sig", errors="replace")
    lines = [line.strip().rstrip(",") for line in text.split("\n") if line.strip()]
    if not lines:
        raise InputError("it is empty")
    frames = np.full((len(lines), JOINTS * 3), np.nan)
    for frame, line in zip(frames, lines, strict=True):
        fields = line.split(",")
        if len(fields) == len(frame):
            try:
                frame[:] = list(map(float, fields))
            except ValueError:
                continue
    joints = frames.reshape(-1, JOINTS, 3)
    joints[~joints.any(axis=2)] = np.nan
    if np.isnan(joints).all():
        raise InputError(f"no line holds a skeleton of {JOINTS * 3} comma-separated numbers")
    return joints
