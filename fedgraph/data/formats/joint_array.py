"""One array: (frames, joints, 2 to 4), or (persons, frames, joints, 2 to 4). Persons keep their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.axis_order import refuse_channels_first, refuse_other_order
from fedgraph.data.formats.common.layout_choice import (
    LayoutError,
    Reading,
    choose_layout,
    inferred,
    shipped_readings,
    with_own_up,
)
from fedgraph.data.formats.common.limits import MAX_PEOPLE_IN_FRAME, check_size
from fedgraph.data.formats.common.points import as_numbers, as_points, confidences
from fedgraph.data.formats.common.source import ARRAY_KEYS, Source, innermost
from fedgraph.data.formats.common.third_number import without_confidence
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

NAME = "NumPy"

# The layout of an array with that many joints, unless another one fits them better.
_USUAL = {17: "coco17", 18: "coco18", 24: "smpl24", 33: "mediapipe33", 71: "romp71"}


def recognises(source: Source) -> bool:
    return _array_in(source) is not None


def read(source: Source) -> Recording:
    return read_joint_array(_array_in(source), source.name, source.declared)


def _array_in(source: Source) -> Any:
    content = source.data
    if source.is_one_file and isinstance(source.json, list) and type(innermost(source.json)) in (int, float):
        return source.json
    if isinstance(content, dict):
        content = next((content[key] for key in ARRAY_KEYS if key in content), None)
    is_nested = (
        isinstance(content, list | tuple) and content and isinstance(content[0], list | tuple | np.ndarray)
    )
    return content if isinstance(content, np.ndarray) or is_nested else None


def read_joint_array(array: Any, name: str, declared: Sequence[Layout]) -> Recording:
    """A joint that is NaN or all zeros is missing. A fourth number is a confidence, and a third may be."""
    values = as_numbers(array, name)
    refuse_channels_first(values, name)
    # Stacking an estimator's batches of one image gives (frames, 1, joints, 3), or (frames, 1, 1, joints, 3).
    if values.ndim > 3 and len(values) > 2 and set(values.shape[1:-2]) == {1}:
        values = values.reshape(len(values), *values.shape[-2:])
    try:
        return _read_values(values, name, declared)
    except InputError:
        refuse_other_order(values, name)
        raise


def _read_values(values: Floats, name: str, declared: Sequence[Layout]) -> Recording:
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
    fourth = confidences(values) if channels == 4 else None
    if fourth is not None and ((fourth < 0) | (fourth > 3)).any():
        raise InputError(
            f"{name} has shape {shape}, and its fourth numbers are no confidences. Keep x, y and z."
        )

    clip = as_points(values[..., :3], fourth, keep_zeros=True)
    for person in clip:
        person[unseen_zeros(person)] = np.nan
    reading = _choose(clip.reshape(-1, joints, 3), name, declared)
    doubts: list[Notice] = []
    if channels == 3:
        clip, doubts = without_confidence(clip, reading, name)
    return Recording.of_clip(reading.take(clip), reading.narrowed(), name, [*reading.notices, *doubts])


def _choose(poses: Floats, name: str, declared: Sequence[Layout]) -> Reading:
    count = poses.shape[1]
    if any(layout.num_joints == count for layout in declared):
        return with_own_up(choose_layout(poses, name, declared), poses)
    shipped = [reading.layout for reading in shipped_readings(count)]
    is_whole_body = any(layout.num_joints < count for layout in shipped)
    is_part = any(layout.joints == each.joints for layout in shipped for each in declared)
    if declared and not is_whole_body and not is_part:
        expected = " or ".join(
            dict.fromkeys(f"'{each.name}' ({each.num_joints} joints)" for each in declared)
        )
        names = [layout.name for layout in shipped if layout.num_joints == count]
        like = f", as in {' or '.join(names)}" if names else ""
        raise LayoutError(
            f"{name} has {count} joints{like}, but the layout is {expected}. "
            "Give the layout that it was recorded in, with --layout or the manifest's layout column."
        )
    reading = inferred(choose_layout(poses, name, declared, _USUAL.get(count), is_likely=False), declared)
    return with_own_up(reading, poses)
