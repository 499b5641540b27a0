"""Finds values that cannot be a joint's position: sentinels such as -9999, and spikes."""

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.body.statistics import lengths, quantile
from fedgraph.data.notices import Notice
from fedgraph.text import first_few

# What programs write for "no value", with either sign.
_SENTINELS = np.array([99, 999, 999.9, 1000, 9999, 9999.9, 1e4, 32767, 32768, 65535, 99999, 999999], "f4")
# A body's radius is the distance from its centre that holds three quarters of its joints, about 0.6 m.
# Its reach is the distance to its farthest joint, about 1 m.
_MAX_RADII = 10
_MAX_REACHES = 2.5
# A joint that is back in its place within two frames needs less to be a spike. Kinect's errors reach 1.5.
_MAX_BRIEF_REACHES = 1.6
# A whole body may move this many reaches and be back within two frames: a tracker changed person.
_MAX_JUMP = 8


def remove_outliers(clip: Floats, path: str) -> tuple[Floats, list[Notice]]:
    """(persons, frames, joints, channels) with sentinels and spikes as NaN, and the warning about them.

    A clip without any is returned as it is.
    """
    found = np.stack([find_outliers(person) for person in clip]) if clip.size else np.zeros(0, bool)
    if not found.any():
        return clip, []
    frames = np.flatnonzero(found.any(axis=(0, 2))).tolist()
    return np.where(found[..., None], np.nan, clip), [outlier_notice(path, clip[found], frames)]


def outlier_notice(path: str, points: Floats, frames: list[int]) -> Notice:
    """The warning about (points, channels) that were removed from these frames."""
    worst = points.flat[np.abs(points).argmax()]
    return Notice(
        "outlier",
        f"{path}: {len(points)} joint position(s) cannot be real, such as the value {worst:g}, and count as "
        f"missing. See frame {first_few([str(frame) for frame in frames], 5)}.",
        path,
    )


def find_outliers(poses: Floats) -> Mask:
    """Which joints of one person's (frames, joints, channels) are sentinels or spikes."""
    with np.errstate(all="ignore"):
        axes = np.ascontiguousarray(poses.transpose(2, 0, 1))  # reductions along a last axis of 3 are slow
        if _is_plain(axes):
            return np.zeros(poses.shape[:2], bool)
        sentinels = _sentinels(poses)
        return sentinels | _spikes(np.where(sentinels[..., None], np.nan, poses.astype(np.float64)))


def _is_plain(axes: Floats) -> bool:
    """A quick test that most clips pass: no joint has x = y, moves fast, or lies apart from the others."""
    if axes.shape[1] < 2 or (axes[0] == axes[1])[axes[0] != 0].any():
        return False
    first = np.sort(axes[:, 0])
    seen = int((first[0] == first[0]).sum())
    quarter = seen // 4
    inner, whole = ((first[:, seen - 1 - skipped] - first[:, skipped]).max() for skipped in (quarter, 0))
    steps = np.abs(axes[:, 1:] - axes[:, :-1])
    is_same_joints = not np.isnan(steps).any() or (np.isnan(axes[0]) == np.isnan(axes[0, 0])).all()
    return bool(is_same_joints and whole < 5 * inner and np.fmax.reduce(steps, axis=None) < 0.45 * whole)


def _sentinels(poses: Floats) -> Mask:
    """Joints with a sentinel for a coordinate, or one number for all, that lie outside the other joints."""
    x, y, z = poses[..., 0], poses[..., 1], poses[..., -1]
    is_uniform = (x == y) & ((z == x) | (z == 0)) & (x != 0)
    listed = np.isin(np.abs(poses).astype(np.float32), _SENTINELS)
    suspects = is_uniform | listed.any(axis=2)
    if not suspects.any():
        return suspects
    others = poses[~suspects & ~np.isnan(x)]
    if not len(others):
        return suspects
    low, high = others.min(axis=0), others.max(axis=0)
    outside = np.maximum(low - poses, poses - high)
    size = (high - low).max()
    # A real joint can be at pixel 999, or at x = y, but then it lies with the rest.
    is_code = is_uniform & ((x == -1) | listed[..., 0])
    is_far = ((outside > size) & (listed | is_uniform[..., None])).any(axis=2)
    return is_far | (is_code & (outside > 0).any(axis=2) & ((x < 0) | (z == x)))


def _spikes(poses: Floats) -> Mask:
    """Joints far from the rest of their body, and bodies far from where they are before and after."""
    centres = quantile(poses.swapaxes(1, 2))
    offsets = poses - centres[:, None]
    distances = lengths(offsets)
    radii = quantile(distances, 0.75)
    radius = quantile(radii)
    if not radius > 0:
        return np.zeros(distances.shape, bool)
    # Someone who walks up to the camera grows. One frame that is larger than its neighbours is a spike.
    growth = np.fmax(np.fmin(radii, _running_median(radii)) / radius, 1)[:, None]
    far = distances > _MAX_RADII * radius * growth
    reaches = np.fmax.reduce(np.where(far, np.nan, distances), axis=1)
    counts = (distances == distances).sum(axis=1)
    # A frame that shows only the head says nothing about how far the feet may be.
    reach = quantile(reaches[counts >= 0.8 * counts.max()])
    far |= distances > _MAX_REACHES * reach * growth
    if (outside := distances > _MAX_BRIEF_REACHES * reach * growth).any():
        strays = lengths(offsets - _running_median(offsets))
        far |= outside & (strays > np.fmax(_MAX_BRIEF_REACHES * reach * growth, 8 * quantile(strays.ravel())))
    jumps = lengths(centres - _running_median(centres))
    return far | ((jumps[:, None] > _MAX_JUMP * reach * growth) & (distances == distances))


def _running_median(values: Floats) -> Floats:
    """Over five rows, mirrored at the ends."""
    rows = np.pad(np.arange(len(values)), 2, mode="reflect")
    return quantile(np.stack([values[rows[shift : shift + len(values)]] for shift in range(5)], axis=-1))
