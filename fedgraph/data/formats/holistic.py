"""MediaPipe Holistic's flat vectors: the body's 33 landmarks, then face and hands. A `.npy` file a frame."""

from contextlib import suppress

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import Detections, read_frame_files
from fedgraph.data.formats.common.files import read_file
from fedgraph.data.formats.common.layout_choice import choose_layout
from fedgraph.data.formats.common.limits import MAX_FRAME_BYTES
from fedgraph.data.formats.common.numpy_files import read_npy
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.source import Source
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "MediaPipe Holistic"

# Lengths in which the body comes first and has a visibility: alone, with hands, with the face, with both.
_WITH_VISIBILITY = (132, 258, 300, 1536, 1662, 1692, 2004, 2172)
# Lengths with x, y and z for every point, in which the body may come anywhere.
_WITHOUT_VISIBILITY = (99, 225, 1629, 1659)
_LENGTHS = (*_WITH_VISIBILITY, *_WITHOUT_VISIBILITY)
_FILES_TRIED = 5


def recognises(source: Source) -> bool:
    if source.is_one_file:
        shape: tuple[int, ...] = getattr(source.data, "shape", ())
        return len(shape) in (1, 2) and shape[-1] in _LENGTHS and shape[0] > 0
    for file in source.files[:_FILES_TRIED] if source.suffix == ".npy" else ():
        with suppress(InputError):
            return len(_read_frame(read_file(file, MAX_FRAME_BYTES), file.path)) == 1
    return False


def read(source: Source) -> Recording:
    if source.is_one_file:
        poses = _poses(as_numbers(source.data, source.name))
        detections = Detections(source.name, poses, range(len(poses)), np.arange(len(poses)))
    else:
        detections = read_frame_files(source, _read_frame)
    declared = [layout for layout in source.declared if layout.num_joints == 33]
    return detections.recording(choose_layout(detections.poses, source.name, declared, "mediapipe33"))


def _read_frame(content: bytes, name: str) -> Floats:
    values = as_numbers(read_npy(content, name), name)
    if values.ndim != 1 or len(values) not in _LENGTHS:
        raise InputError(
            f"{name} has shape {values.shape}, unlike the other frames. Move it out of the folder."
        )
    return _poses(values)


def _poses(values: Floats) -> Floats:
    rows = np.atleast_2d(values)
    if rows.shape[1] in _WITHOUT_VISIBILITY:
        return as_points(rows.reshape(len(rows), -1, 3))
    fields = rows[:, : 33 * 4].reshape(-1, 33, 4)
    return as_points(fields[..., :3], fields[..., 3])
