"""Turns a tool's numbers into (..., joints, 3) coordinates, with NaN for what is missing and z = 0 in 2D."""

from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.errors import InputError

# Most estimators place every joint, even outside the picture. Below this confidence it is a guess.
MIN_CONFIDENCE = 0.1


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


def confidences(fields: Floats) -> Floats:
    """The last of each joint's numbers. NaN where all are one sentinel, which is removed as an outlier."""
    return np.where((fields == fields[..., :1]).all(axis=-1) & (fields[..., 0] != 0), np.nan, fields[..., -1])
