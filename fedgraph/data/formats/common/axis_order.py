"""Refuses an array whose axes are in another order, with the `transpose` that mends it."""

from itertools import permutations

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.fit import GOOD_FIT, POOR_FIT
from fedgraph.data.formats.common.layout_choice import sample_of, shipped_readings
from fedgraph.data.formats.common.points import as_points
from fedgraph.errors import InputError


def refuse_channels_first(values: Floats, name: str) -> None:
    """ST-GCN's (3, frames, joints, 2) would otherwise pass for three people in 2D."""
    if values.ndim != 4 or len(values) not in (2, 3) or values.shape[3] not in (1, 2) or not values.size:
        return
    turned = _best_fit(np.moveaxis(values[:2, ..., 0], 0, -1))
    # An absent second person leaves every y at zero.
    if turned <= POOR_FIT and (not values[..., 1:].any() or turned < 0.7 * _best_fit(values[0])):
        raise InputError(
            f"{name} has shape {values.shape}, and its numbers are ordered (x y z, frames, joints, persons), "
            "as ST-GCN's are. Save `array.transpose(3, 1, 2, 0)` in its place."
        )


def refuse_other_order(values: Floats, name: str) -> None:
    """For three axes that gave no body as (frames, joints, channels), such as MATLAB's (20, 3, frames)."""
    for order in list(permutations(range(3)))[1:] if values.ndim == 3 and values.size else ():
        turned = values.transpose(order)
        if turned.shape[2] in (2, 3, 4) and _best_fit(turned[..., :3]) <= GOOD_FIT:
            raise InputError(
                f"{name} has shape {values.shape}, with the joints on axis {order[1]} and the frames on axis "
                f"{order[0]}. Save `array.transpose{order}` in its place."
            )


def _best_fit(person: Floats) -> float:
    readings = shipped_readings(person.shape[1])
    if not readings:
        return np.inf
    sample = sample_of(as_points(person))
    return float(np.fmin.reduce([np.inf, *(each.score(sample) for each in readings)]))
