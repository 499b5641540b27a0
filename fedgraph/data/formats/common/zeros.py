"""Joints at exactly zero, which is how many tools write one that they did not see."""

import numpy as np

from fedgraph.data.arrays import Floats, Mask

# How far outside the other joints' box the centre may lie, as a share of the box's longest side.
MARGIN = 0.25


def unseen_zeros(person: Floats) -> Mask:
    """The zeros of (frames, joints, 3), except the joint that the clip was centred on."""
    zero = (person[..., 0] == 0) & (person[..., 1] == 0) & (person[..., -1] == 0)
    if not zero.any():
        return zero
    seen = ~(zero | np.isnan(person).any(axis=2))
    present = seen.any(axis=1)
    always = np.flatnonzero(zero[present].all(axis=0))
    if present.any() and len(always) == 1 and _surround_origin(person[seen]):
        zero[present, always[0]] = False
    return zero


def _surround_origin(points: Floats) -> bool:
    low, high = points.min(axis=0), points.max(axis=0)
    margin = MARGIN * (high - low).max()
    return bool((low[:2] < 0).any() and (low <= margin).all() and (high >= -margin).all())
