"""YOLO's pose labels: a file an image, and a line a person with class, box and joints as fractions of it."""

from contextlib import suppress
from functools import partial

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import read_frame_files
from fedgraph.data.formats.common.files import read_file
from fedgraph.data.formats.common.layout_choice import choose_for_tool
from fedgraph.data.formats.common.limits import MAX_FRAME_BYTES
from fedgraph.data.formats.common.points import as_points
from fedgraph.data.formats.common.source import Source
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.text import decode_text

NAME = "YOLO"

_BOX = 5  # the class, then the box's centre, width and height
_COUNTS = (17, 26, 25, 18, 33, 133)
_FILES_TRIED = 300
_MAX_LINES_ALONE = 20


def recognises(source: Source) -> bool:
    return source.suffix == ".txt" and _find_shape(source) is not None


def read(source: Source) -> Recording:
    shape = _find_shape(source)
    assert shape is not None
    detections = read_frame_files(source, partial(_read_frame, *shape))
    return detections.recording(choose_for_tool(detections.poses, source.name, source.declared, ["coco17"]))


def _find_shape(source: Source) -> tuple[int, int] | None:
    """The number of joints and of numbers for each, by which most joints of a person lie in their box."""
    counts = [*(layout.num_joints for layout in source.declared), *_COUNTS]
    if source.is_one_file and source.text.count("\n") > _MAX_LINES_ALONE:
        return None
    for file in source.files[:_FILES_TRIED]:
        with suppress(InputError, ValueError):
            text = source.text or decode_text(read_file(file, MAX_FRAME_BYTES), file.path)
            lines = [line.split() for line in text.split("\n", _MAX_LINES_ALONE)[:_MAX_LINES_ALONE]]
            people = [np.array(line, dtype=np.float64) for line in lines if line]
            for shape in ((count, size) for count in counts for size in (3, 2)):
                if people and all(_is_person(values, *shape) for values in people):
                    return shape
    return None


def _is_person(values: Floats, count: int, size: int) -> bool:
    # The box's confidence and a track's id may follow.
    if (
        not 0 <= len(values) - _BOX - count * size <= 2
        or values[0] % 1
        or not (abs(values[1:_BOX]) <= 1).all()
    ):
        return False
    points = values[_BOX : _BOX + count * size].reshape(count, size)[:, :2]
    points = points[points.any(axis=1)]
    inside = (np.abs(points - values[1:3]) <= 0.6 * values[3:_BOX]).all(axis=1)
    return bool(len(points) and inside.mean() > 0.6)


def _read_frame(count: int, size: int, content: bytes, name: str) -> Floats | None:
    lines = [line.split() for line in decode_text(content, name).split("\n") if line.strip()]
    end = _BOX + count * size
    try:
        if not all(0 <= len(line) - end <= 2 for line in lines):
            raise ValueError
        fields = np.array([line[_BOX:end] for line in lines], dtype=np.float64).reshape(-1, count, size)
    except ValueError:
        raise InputError(
            f"{name} is not lines of a class, a box and {count} joints. Export it again."
        ) from None
    return as_points(fields[..., :2], fields[..., 2] if size == 3 else None)
