"""Divides a line of bare numbers into joints, by what the columns hold and by which way gives a body."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.fit import GOOD_FIT, POOR_FIT, misfit
from fedgraph.data.formats.common.layout_choice import (
    OWN_LAYOUT,
    LayoutError,
    Reading,
    refuse_offsets,
    sample_of,
    shipped_readings,
    without_outliers,
)
from fedgraph.data.formats.common.points import MIN_CONFIDENCE, as_points, confidences
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.skeleton import Layout

# How many other columns may come before and after the joints, the most usual first.
_MARGINS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (4, 0), (3, 1), (2, 2))
_NUMBERS_A_JOINT = (3, 4, 2, 5, 7, 8, 9)
_MAX_STATE = 3  # Azure Kinect's highest confidence level. A Kinect's `Tracked` is 2


@dataclass(frozen=True)
class Grouping:
    """One way to divide the columns.

    Attributes:
        before: The number of columns before the first joint.
        is_plain: Whether a joint has only its coordinates and perhaps a state, with at most a frame number.
        has_bare_third: Whether a joint has three numbers, of which the last may be depth or a confidence.
    """

    poses: Floats
    before: int
    is_plain: bool
    has_bare_third: bool
    is_flat: bool


def group_columns(
    values: Floats, name: str, declared: Sequence[Layout], usual_counts: Sequence[int], count: int = 0
) -> Grouping:
    """The way to divide (lines, columns) that gives the best body, or else the first with an expected count.

    Args:
        usual_counts: The numbers of joints that the format mostly has.
        count: The number of joints, if the file says.
    """
    groupings, scores = [], []
    for grouping in _groupings(values, [layout.num_joints for layout in declared], count):
        joints, sample = grouping.poses.shape[1], sample_of(grouping.poses)
        stated = [Reading.in_order(layout) for layout in declared if layout.num_joints == joints]
        readings = [*stated, *reversed(shipped_readings(joints))]
        # A shift by one column can pass for a body too, so unusual groupings are all compared.
        is_good = any(misfit(each.placed(sample), each.layout) <= GOOD_FIT for each in readings)
        if count or (is_good and grouping.is_plain and not (values[:, : grouping.before] % 1).any()):
            return grouping
        sample = without_outliers(sample)
        # A declared layout whose names are unknown here counts as fitting, unless its bones say otherwise.
        own = [np.nan_to_num(each.score(sample), nan=0) for each in stated]
        groupings.append(grouping)
        scores.append(np.fmin.reduce([np.inf, *own, *(each.score(sample) for each in readings[len(own) :])]))
    if min(scores, default=np.inf) <= POOR_FIT:
        return groupings[int(np.argmin(scores))]

    width = values.shape[1]
    if width >= 3:
        refuse_offsets(sample_of(values[:, width % 3 :].reshape(len(values), -1, 3)), name)
    for grouping in groupings:
        if any(layout.num_joints == grouping.poses.shape[1] for layout in declared):
            return grouping
    for grouping in groupings:
        if grouping.poses.shape[1] in usual_counts and grouping.is_plain:
            return grouping
    if count:
        raise LayoutError(
            f"{name} names {count} joints above lines of {width} numbers, which do not divide into them. "
            "Head each column with its joint and axis, as in left_elbow_x."
        )
    stated_layouts = "".join(f" or as the {each.num_joints} joints of '{each.name}'" for each in declared)
    remedy = "Keep 2 or 3 numbers for each joint" if declared else f"For another skeleton, {OWN_LAYOUT}"
    raise LayoutError(
        f"{name} has {width} numbers a line, which give no body as any shipped layout{stated_layouts}. "
        f"{remedy}. With decimal commas, separate the numbers with semicolons."
    )


def _groupings(values: Floats, declared_counts: list[int], count: int) -> Iterator[Grouping]:
    width = values.shape[1]
    for before, after in _MARGINS:
        others = [*range(before), *range(width - after, width)]
        if before + after >= width or not all(_is_no_coordinate(values[:, column]) for column in others):
            continue
        shapes = [(size, *divmod(width - before - after, size)) for size in _NUMBERS_A_JOINT]
        for size, joints, spare in sorted(shapes, key=lambda shape: shape[1] not in declared_counts):
            if spare or not (
                joints == count if count else joints in declared_counts or shipped_readings(joints)
            ):
                continue
            fields = values[:, before : width - after].reshape(len(values), joints, size)
            if (found := _coordinates(fields)) is not None:
                poses, channels, is_simple = found
                is_plain = is_simple and (before, after) in _MARGINS[:2]
                yield Grouping(poses, before, is_plain, size == 3 == channels, channels == 2)


def _is_no_coordinate(column: Floats) -> bool:
    """Whether a column can be a counter, a clock, an id or a label."""
    column = column[np.isfinite(column)]
    steps = np.diff(column)
    return bool(((steps >= 0).all() and (steps.any() or not len(steps))) or not (column % 1).any())


def _coordinates(fields: Floats) -> tuple[Floats, int, bool] | None:
    """From (lines, joints, numbers): the poses, their channels, and whether there was only a state besides.

    Before a joint's coordinates may come its index and its state, and after them a state and a quaternion.
    """
    is_simple, state = fields.shape[2] <= 4, None
    index = fields[..., 0] - np.arange(fields.shape[1])
    is_index = any(((index == first) | (fields[..., 0] == 0)).all() for first in (0, 1))
    if fields.shape[2] > 2 and is_index and fields[..., 0].any():
        fields, is_simple = fields[..., 1:], False
    if fields.shape[2] > 3 and np.isin(fields[..., 0], (0, 1, 2, 3)).all() and not _is_state(fields[..., 3]):
        fields, state, is_simple = fields[..., 1:], fields[..., 0], False
    if fields.shape[2] >= 7 and _is_quaternion(fields[..., :4]):
        fields = fields[..., 4:]
    coordinates = fields[..., :3]
    rest = confidences(fields)[..., None] if fields.shape[2] == 4 else fields[..., 3:]
    while rest.shape[2]:
        if rest.shape[2] >= 4 and _is_quaternion(rest[..., :4]):
            rest = rest[..., 4:]
        elif _is_state(rest[..., 0]):
            state, rest = rest[..., 0] if state is None else state, rest[..., 1:]
        else:
            return None
    poses = as_points(coordinates, keep_zeros=True)
    poses[unseen_zeros(poses)] = np.nan
    if state is not None:
        poses[state < MIN_CONFIDENCE] = np.nan
    return poses, coordinates.shape[2], is_simple


def _is_state(values: Floats) -> bool:
    """Whether the values are confidences, or whole numbers that are tracking states."""
    seen = values[np.isfinite(values)]
    return bool((seen >= 0).all() and (seen <= _MAX_STATE).all() and not (seen[seen > 1.25] % 1).any())


def _is_quaternion(values: Floats) -> bool:
    """A Kinect leaves the orientation of the last joint of a limb at zero."""
    norms = np.square(values).sum(axis=2)
    return bool((norms > 0.9).any() and not ((norms > 0) & (np.abs(norms - 1) > 0.05)).any())
