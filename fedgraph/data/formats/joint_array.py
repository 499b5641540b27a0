"""Recordings that are one array: (frames, joints, 2 or 3), or (persons, frames, joints, 2 or 3)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.layout_choice import layout_by_count
from fedgraph.data.formats.common.layout_fit import misfit_notices
from fedgraph.data.formats.common.limits import MAX_PEOPLE_IN_FRAME, check_size
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout


def read_joint_array(array: ArrayLike, name: str, declared: Sequence[Layout]) -> Recording:
    """Persons keep their order. A joint that is NaN, or all zeros, is missing."""
    values = as_numbers(array, name)
    shape = values.shape
    if values.ndim not in (3, 4) or shape[-1] not in (2, 3) or not values.size:
        raise InputError(
            f"{name} has shape {shape}. "
            "Save it as (frames, joints, 2 or 3) or (persons, frames, joints, 2 or 3)."
        )
    values = values.reshape(-1, *shape[-3:])
    persons, frames, joints, channels = values.shape
    if persons > MAX_PEOPLE_IN_FRAME or persons > max(frames, 8):
        raise InputError(f"{name} has shape {shape}, so {persons} persons. Put persons first, then frames.")
    check_size(frames, persons * joints, name)
    layout, notices = layout_by_count(joints, declared, name)

    clip = np.zeros((persons, frames, joints, 3), np.float32)
    with np.errstate(over="ignore"):
        clip[..., :channels] = values
    clip[~np.isfinite(clip).all(axis=3)] = np.nan
    for person in clip:
        person[unseen_zeros(person)] = np.nan
    if _ends_in_confidence(clip):
        notices.append(
            "Some arrays look like x and y in pixels with a confidence, which is being read as depth. "
            "Save only x and y."
        )
    return Recording.of_clip(
        clip, layout, name, [Notice("layout", text) for text in notices + misfit_notices(clip, layout)]
    )


def as_numbers(array: ArrayLike, name: str) -> Floats:
    """An array of real numbers, from one of any numeric type or from nested lists."""
    try:
        values = np.asarray(array)
        values = values.astype(np.float32) if values.dtype.kind in "iuO" else values
    except (ValueError, TypeError, OverflowError):
        values = np.array("")
    if values.dtype.kind != "f":
        raise InputError(f"{name} does not hold a regular array of numbers. Save the joints as floats.")
    return values


def _ends_in_confidence(clip: Floats) -> bool:
    third = clip[..., 2]
    return bool((third > 0).any() and not ((third < 0) | (third > 1)).any() and (clip[..., :2] > 50).any())
