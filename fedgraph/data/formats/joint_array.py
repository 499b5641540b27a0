"""One array: (frames, joints, 2 to 4), or (persons, frames, joints, 2 to 4). Persons keep their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.layout_choice import (
    LayoutError,
    Reading,
    choose_layout,
    inferred,
    shipped_readings,
    upright,
)
from fedgraph.data.formats.common.limits import MAX_PEOPLE_IN_FRAME, check_size
from fedgraph.data.formats.common.points import as_numbers, as_points, without_confidence
from fedgraph.data.formats.common.source import ARRAY_KEYS, Source
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

NAME = "NumPy"

# The layout of an array with that many joints, unless another one fits them better.
_USUAL = {17: "coco17", 18: "coco18", 24: "smpl24", 33: "mediapipe33", 71: "romp71"}


def recognises(source: Source) -> bool:
    return _array_in(source.data) is not None


def read(source: Source) -> Recording:
    return read_joint_array(_array_in(source.data), source.name, source.declared)


def _array_in(content: Any) -> Any:
    if isinstance(content, dict):
        content = next((content[key] for key in ARRAY_KEYS if key in content), None)
    is_nested = (
        isinstance(content, list | tuple) and content and isinstance(content[0], list | tuple | np.ndarray)
    )
    return content if isinstance(content, np.ndarray) or is_nested else None


def read_joint_array(array: Any, name: str, declared: Sequence[Layout]) -> Recording:
    """A joint that is NaN or all zeros is missing. A fourth number is a confidence, and a third may be."""
    values = as_numbers(array, name)
    shape = values.shape
    if values.ndim not in (3, 4) or shape[-1] not in (2, 3, 4) or not values.size:
        raise InputError(
            f"{name} has shape {shape}. "
            "Save it as (frames, joints, 2 or 3) or (persons, frames, joints, 2 or 3)."
        )
    values = values.reshape(-1, *shape[-3:])
    persons, frames, joints, channels = values.shape
    if persons > MAX_PEOPLE_IN_FRAME or persons > max(frames, 8):
        raise InputError(f"{name} has shape {shape}, so {persons} persons. Put persons first, then frames.")
    check_size(frames, persons * joints, name)
    if channels == 4 and ((values[..., 3] < 0) | (values[..., 3] > 3)).any():
        raise InputError(
            f"{name} has shape {shape}, and its fourth numbers are no confidences. Keep x, y and z."
        )

    clip = as_points(values[..., :3], values[..., 3] if channels == 4 else None, keep_zeros=True)
    for person in clip:
        person[unseen_zeros(person)] = np.nan
    reading, doubts = _choose(clip.reshape(-1, joints, 3), name, declared), []
    if channels == 3:
        clip, doubts = without_confidence(clip, reading, name)
    return Recording.of_clip(reading.take(clip), reading.layout, name, [*reading.notices, *doubts])


def _choose(poses: Floats, name: str, declared: Sequence[Layout]) -> Reading:
    count = poses.shape[1]
    if any(layout.num_joints == count for layout in declared):
        return choose_layout(poses, name, declared)
    shipped = [reading.layout for reading in shipped_readings(count)]
    if declared and not any(layout.num_joints < count for layout in shipped):  # a whole body is narrowed
        expected = " or ".join(
            dict.fromkeys(f"'{each.name}' ({each.num_joints} joints)" for each in declared)
        )
        like = f", as in {' or '.join(layout.name for layout in shipped)}" if shipped else ""
        raise LayoutError(
            f"{name} has {count} joints{like}, but the layout is {expected}. "
            "Give the layout that it was recorded in, with --layout or the manifest's layout column."
        )
    reading = inferred(choose_layout(poses, name, declared, _USUAL.get(count), is_likely=False), declared)
    # Tools that write Human3.6M's joints disagree about which way is up.
    return upright(reading, poses) if reading.layout.name == "h36m17" else reading
