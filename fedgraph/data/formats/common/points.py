"""Turns a tool's numbers into (..., joints, 3) coordinates, with NaN for what is missing and z = 0 in 2D."""

from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.fit import misfit, stretch
from fedgraph.data.body.statistics import quantile, some_frames
from fedgraph.data.formats.common.layout_choice import Reading
from fedgraph.data.notices import Notice
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

# Most estimators place every joint, even outside the picture. Below this confidence it is a guess.
MIN_CONFIDENCE = 0.1
# Scores that are peaks of a heat map can be a little over 1.
_MAX_CONFIDENCE = 1.25
# No body is this many metres tall, or this few pixels.
_MIN_PIXELS = 10


def as_numbers(array: Any, name: str, dtype: type = np.float32) -> Floats:
    """An array of real numbers, from any numeric array or nested lists. Integers become `dtype`."""
    try:
        values = np.asarray(array)
        with np.errstate(over="ignore"):
            values = values.astype(dtype) if values.dtype.kind in "iuO" else values
    except (ValueError, TypeError, OverflowError):
        values = np.array("")
    if values.dtype.kind != "f":
        raise InputError(f"{name} does not hold a regular array of numbers. Save the joints as floats.")
    return values


def as_points(values: Floats, confidence: Floats | None = None, *, keep_zeros: bool = False) -> Floats:
    """From (..., 2 or 3). A joint is missing if it is not finite, all zeros, or under `MIN_CONFIDENCE`."""
    points = np.zeros((*values.shape[:-1], 3), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        points[..., : values.shape[-1]] = values
    x, y, z = points[..., 0], points[..., 1], points[..., 2]
    missing = ~(np.isfinite(x) & np.isfinite(y) & np.isfinite(z))
    if not keep_zeros:
        missing |= (x == 0) & (y == 0) & (z == 0)
    if confidence is not None and (confidence > 0).any():  # some tools write it and never fill it
        missing |= confidence < MIN_CONFIDENCE
    points[missing] = np.nan
    return points


def without_confidence(poses: Floats, reading: Reading, name: str) -> tuple[Floats, list[Notice]]:
    """Poses whose third number has no name: flat if it is a confidence, and as they are if it is depth."""
    third = poses[..., 2]
    if not 0 < np.fmax.reduce(third, axis=None) <= _MAX_CONFIDENCE or (third < 0).any():
        return poses, []
    rows = poses.reshape(-1, *poses.shape[-2:])
    solid = some_frames(rows[(rows[..., 2] > 0).any(axis=1)], 32)
    solid[solid[..., 2] == 0] = np.nan
    flat = solid * (1, 1, 0)
    size = quantile((np.fmax.reduce(flat, axis=1) - np.fmin.reduce(flat, axis=1)).max(axis=1))
    notices = []
    if size < _MIN_PIXELS:
        if not _is_picture(reading.placed(flat), reading.placed(solid), reading.layout):
            return poses, []
        message = (
            f"{name}: each joint's third number lies between 0 and 1, and was read as a confidence. "
            "If it is depth, add a fourth number to each joint, such as a confidence of 1."
        )
        notices = [Notice("third_channel", message, name)]
    points = as_points(poses[..., :2])
    points[~(third > 0)] = np.nan
    return points, notices


def _is_picture(flat: Floats, solid: Floats, layout: Layout) -> bool:
    """Whether x and y alone are a body in a picture, whose bones the third number makes no steadier."""
    if layout.up != "-y" or (np.abs(flat) > 1.5).mean() > 0.1 or not misfit(flat, layout) < 0.25:
        return False
    if stretch(solid, layout) < 0.8 * stretch(flat, layout) - 0.002:
        return False
    # Depth that was scaled into 0 to 1 reaches both ends, while most confidences are high.
    return bool(
        quantile(solid[..., 2].ravel()) > 0.55 or stretch(solid, layout) > 2 * stretch(flat, layout) + 0.05
    )
