"""Decides whether the third number of each joint is its depth or a confidence."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.fit import POOR_FIT, misfit, stretch
from fedgraph.data.body.outliers import find_outliers
from fedgraph.data.body.statistics import quantile, some_frames
from fedgraph.data.formats.common.layout_choice import Reading
from fedgraph.data.formats.common.points import as_points
from fedgraph.data.notices import Notice
from fedgraph.skeleton import Layout

# Scores that are peaks of a heat map can be a little over 1.
_MAX_CONFIDENCE = 1.25
_MAX_PERCENT = 100
# COCO's visibility is 0, 1 or 2, and a Kinect's tracking state is up to 3.
_FLAGS = (1, 2, 3)
# No body is this many metres tall, or this few pixels.
_MIN_PIXELS = 10
# A person's distance from a camera, and how deep the middle half of their joints can be, in metres.
_MAX_DISTANCE, _MAX_BODY_DEPTH = 10, 0.6
_MAX_SPIKES = 0.05
_FRAMES_USED = 32


def without_confidence(poses: Floats, reading: Reading, name: str) -> tuple[Floats, list[Notice]]:
    """Poses whose third number has no name: flat if it is a confidence, and as they are if it is depth."""
    solid = _candidates(poses, _MAX_PERCENT if reading.layout.up == "-y" else _MAX_CONFIDENCE)
    if solid is None:
        return poses, []
    flat, third = solid * (1, 1, 0), solid[..., 2]
    highest = np.nanmax(third)
    # Coordinates around a camera's axis are often negative, and those in a picture are not.
    is_positive = (flat < 0).mean() < 0.02
    is_usual = highest <= _MAX_CONFIDENCE or (is_positive and np.isin(third[third > 0], _FLAGS).all())
    placed = reading.placed(flat), reading.placed(solid), reading.layout
    if _size(flat) < _MIN_PIXELS:
        if not is_usual or not _is_picture(*placed):
            return poses, []
    elif is_usual:
        return _flattened(poses), []
    elif not is_positive or _steadies_bones(*placed):
        return poses, []
    elif _is_distance(third):
        message = (
            f"{name}: each joint's third number was read as depth, although x and y look like pixels. "
            "If it is a confidence, divide it by its largest value. If not, give x, y and z one unit."
        )
        return poses, [Notice("third_channel", message, name)]
    message = (
        f"{name}: each joint's third number lies between 0 and {highest:.3g}, and was read as a confidence. "
        "If it is depth, add a fourth number to each joint, such as a confidence of 1."
    )
    return _flattened(poses), [Notice("third_channel", message, name)]


def without_pixel_confidence(poses: Floats, name: str) -> tuple[Floats, list[Notice]]:
    """Poses whose third number is called z: flat if it lies between 0 and 1 beside x and y in pixels."""
    solid = _candidates(poses, _MAX_CONFIDENCE)
    if solid is None or _size(solid) < _MIN_PIXELS:
        return poses, []
    message = (
        f"{name}: z lies between 0 and 1 beside x and y in pixels, and was read as a confidence. "
        "If it is depth, give x, y and z one unit."
    )
    return _flattened(poses), [Notice("third_channel", message, name)]


def _candidates(poses: Floats, limit: float) -> Floats | None:
    """Some (frames, joints, 3) without unseen joints and sentinels, if all third numbers are 0 to `limit`."""
    rows = poses.reshape(-1, *poses.shape[-2:])
    third = rows[..., 2]
    is_inside, is_outside = (third > 0) & (third <= limit), (third < 0) | (third > limit)
    if is_inside.sum() <= is_outside.sum():
        return None
    if is_outside.any():
        # One sentinel must not turn all confidences into depth.
        is_outside &= (rows[..., 0] != rows[..., 1]) & (third != -1)
        if is_outside.mean() > _MAX_SPIKES or (is_outside & ~find_outliers(rows)).any():
            return None
    return some_frames(np.where(is_inside[..., None], rows, np.nan)[is_inside.any(axis=1)], _FRAMES_USED)


def _size(poses: Floats) -> float:
    return float(quantile((np.fmax.reduce(poses, axis=1) - np.fmin.reduce(poses, axis=1))[:, :2].max(axis=1)))


def _flattened(poses: Floats) -> Floats:
    points, third = as_points(poses[..., :2]), poses[..., 2]
    # A sentinel stays, so that it is reported when the outliers are removed.
    is_sentinel = (poses[..., 0] == third) & (poses[..., 1] == third)
    points[~(third > 0) & ~is_sentinel] = np.nan
    return points


def _is_distance(third: Floats) -> bool:
    """Whether (frames, joints) values can be metres from a camera."""
    depth = quantile(quantile(third, 0.75) - quantile(third, 0.25))
    return bool(_MAX_CONFIDENCE < quantile(third.ravel()) < _MAX_DISTANCE and depth < _MAX_BODY_DEPTH)


def _steadies_bones(flat: Floats, solid: Floats, layout: Layout) -> bool:
    """Whether bones keep their lengths better with the third number, as they do with depth."""
    return stretch(solid, layout) < 0.8 * stretch(flat, layout) - 0.002


def _is_picture(flat: Floats, solid: Floats, layout: Layout) -> bool:
    """Whether x and y alone are a body in a picture, whose bones the third number makes no steadier."""
    if layout.up != "-y" or (np.abs(flat) > 1.5).mean() > 0.1 or not misfit(flat, layout) < POOR_FIT:
        return False
    if _steadies_bones(flat, solid, layout):
        return False
    # Depth that was scaled into 0 to 1 reaches both ends, while most confidences are high.
    return bool(
        quantile(solid[..., 2].ravel()) > 0.55 or stretch(solid, layout) > 2 * stretch(flat, layout) + 0.05
    )
