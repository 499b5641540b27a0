"""Positions for drawing a layout's joints without using a recording."""

import math
import re

import numpy as np

from fedgraph.skeleton import Layout
from fedgraph.skeleton.layout import joint_key

# A person facing the viewer. Paired joints are given for the person's left side.
_POSITIONS = {
    "head": (0, 1.68),
    "nose": (0, 1.6),
    "eye": (0.05, 1.66),
    "ear": (0.12, 1.62),
    "neck": (0, 1.48),
    "thorax": (0, 1.38),
    "upper_spine": (0, 1.3),
    "spine": (0, 1.16),
    "lower_spine": (0, 1.04),
    "pelvis": (0, 0.92),
    "collar": (0.09, 1.39),
    "shoulder": (0.21, 1.38),
    "elbow": (0.4, 1.18),
    "wrist": (0.56, 1.0),
    "hand": (0.62, 0.92),
    "hip": (0.12, 0.86),
    "knee": (0.17, 0.48),
    "ankle": (0.2, 0.12),
    "foot": (0.28, 0.03),
}
_SHORT_BONE = 0.08


def joint_positions(layout: Layout) -> np.ndarray:
    """`[joints, 2]`: a standing figure if the joints have the usual names, and else a tree."""
    points = {
        at: point for at, name in enumerate(layout.joints) if (point := _usual_position(name)) is not None
    }
    children: dict[int, list[int]] = {}
    for joint, parent in enumerate(layout.parents):
        children.setdefault(parent, []).append(joint)
    if len(points) < layout.num_joints / 4 or not all(root in points for root in children[-1]):
        return _tree_positions(children, layout.num_joints)
    queue = list(children[-1])
    for joint in queue:
        below = children.get(joint, [])
        unknown = [child for child in below if child not in points]
        outward = points[joint] - points.get(layout.parents[joint], points[joint] + (0, 1))
        for at, child in enumerate(unknown):
            angle = math.atan2(outward[1], outward[0]) + 0.7 * (at - (len(unknown) - 1) / 2)
            points[child] = points[joint] + _SHORT_BONE * np.array([math.cos(angle), math.sin(angle)])
        queue += below
    return np.array([points[joint] for joint in range(layout.num_joints)])


def _usual_position(name: str) -> np.ndarray | None:
    side, part = re.fullmatch(r"(?:(left|right)_)?(.*)", joint_key(name), re.DOTALL).groups()  # type: ignore[union-attr]
    if part not in _POSITIONS or bool(side) != bool(_POSITIONS[part][0]):
        return None
    return np.array(_POSITIONS[part]) * (-1 if side == "right" else 1, 1)


def _tree_positions(children: dict[int, list[int]], count: int) -> np.ndarray:
    """Each leaf gets a column, and each other joint stands above the middle of its children."""
    points, order, stack, columns = np.zeros((count, 2)), [], list(children[-1]), 0
    while stack:
        order.append(joint := stack.pop())
        if joint not in children:
            points[joint, 0], columns = columns, columns + 1
        for child in children.get(joint, ()):
            points[child, 1] = points[joint, 1] - 1
            stack.append(child)
    for joint in reversed(order):
        if joint in children:
            points[joint, 0] = points[children[joint], 0].mean()
    return points / np.maximum(np.ptp(points, axis=0), 1) * (1.2, 1.6)
