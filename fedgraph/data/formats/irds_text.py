"""IntelliRehabDS's simplified files: one frame a line, 75 comma-separated numbers."""

from contextlib import suppress

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.kinect_text import read_kinect_text
from fedgraph.data.tracking import stack_tracks
from fedgraph.errors import InputError
from fedgraph.text import decode_text

JOINTS = 25


def read_irds_text(content: bytes) -> Floats:
    """(frames, 25, 3). An unreadable line is a frame of NaN, and a joint at exactly 0, 0, 0 is NaN."""
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    rows = [line.strip().rstrip(",").split(",") for line in lines if line.strip(", \t")]
    if not rows:
        raise InputError("it is empty")
    frames = np.full((len(rows), JOINTS * 3), np.nan)
    for frame, fields in zip(frames, rows, strict=True):
        if len(fields) == len(frame):
            with suppress(ValueError):
                frame[:] = list(map(float, fields))
    joints = frames.reshape(-1, JOINTS, 3)
    joints[~np.isfinite(joints).all(axis=2) | ~joints.any(axis=2)] = np.nan
    return _read_resaved(content) if np.isnan(joints).all() else joints


def _read_resaved(content: bytes) -> Floats:
    """The slower reader, for a file that has been through a spreadsheet."""
    with suppress(InputError):
        recording = read_kinect_text(decode_text(content, "the file"), "the file", ())
        if recording.tracks and recording.layout.num_joints == JOINTS:
            return stack_tracks(recording.tracks, len(recording.frames))[0]
    raise InputError(f"no line holds a skeleton of {JOINTS * 3} numbers")
