"""A few numbers for each clip that tell a moving body from noise, whatever its unit and frame rate."""

from collections.abc import Iterable

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.measurements import torso_vectors
from fedgraph.data.body.statistics import lengths, quantile
from fedgraph.data.transforms.axes import turning
from fedgraph.skeleton import Layout

DESCRIPTORS = ("frames", "bone_length", "bone_change", "motion", "torso_x", "torso_y", "torso_z")

_PROBES = np.linspace(0, 1, 12)
_TINY = 1e-9


def describe_clips(clips: Iterable[Floats], layout: Layout) -> Floats:
    """`[clips, len(DESCRIPTORS)]`, of each clip's main person. NaN where the joints do not show one.

    The body's size is the joints' RMS distance from their mean. All but the torso's are base-2 logarithms.

        frames          the frames in which the person is seen
        bone_length     the median bone, over the size
        bone_change     how far a bone's length is from its own median, over the median bone
        motion          the joints' RMS distance from their mean place, over the size
        torso_x, y, z   the median direction from the hips to the shoulders, with y up
    """
    counts, sampled = zip(*map(_some_poses, clips), strict=True)
    poses = np.stack(sampled).astype(np.float64)
    # A layout without bones gets one of no length, which is the same in every clip.
    first, second = np.array(layout.bones or [(0, 0)]).T
    with np.errstate(invalid="ignore", divide="ignore"):
        size = quantile(np.sqrt(_mean(_squared_distances(poses, axis=2), axis=2))) + _TINY
        motion = np.sqrt(_mean(_squared_distances(poses, axis=1).reshape(len(poses), -1), axis=1))
        bones = lengths(poses[:, :, first] - poses[:, :, second]).transpose(0, 2, 1)
        usual = quantile(bones)
        bone = quantile(usual)
        change = quantile(_mean(np.abs(bones - usual[..., None]), axis=2))
        torsos = torso_vectors(poses.reshape(-1, *poses.shape[2:]), layout).reshape(len(poses), -1, 3)
        direction = quantile((torsos / lengths(torsos)[..., None]).transpose(0, 2, 1))
        ratios = np.stack([np.array(counts), bone / size, change / (bone + _TINY), motion / size], axis=1)
    return np.concatenate([np.log2(ratios + _TINY), direction @ turning(layout.up, "y")], axis=1)


def _some_poses(clip: Floats) -> tuple[int, Floats]:
    """How many frames show the first person who is seen at all, and some of them, evenly spaced."""
    is_seen = np.asarray(np.isfinite(clip[..., 0]).any(axis=2))
    person = is_seen.any(axis=1).argmax()
    seen = np.flatnonzero(is_seen[person])
    return len(seen), clip[person, seen[np.rint(_PROBES * (len(seen) - 1)).astype(np.intp)]]


def _squared_distances(poses: Floats, axis: int) -> Floats:
    """Of each point from the mean along `axis`."""
    offsets = poses - np.expand_dims(_mean(poses, axis), axis)
    return np.einsum("...c,...c->...", offsets, offsets)


def _mean(values: Floats, axis: int) -> Floats:
    """`np.nanmean`, without its warning where all are NaN."""
    is_seen = ~np.isnan(values)
    return np.where(is_seen, values, 0).sum(axis=axis) / is_seen.sum(axis=axis)
