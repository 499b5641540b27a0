"""Random changes that leave a clip's class as it was."""

from functools import lru_cache

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.transforms.streams import bones
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout


def random_distortions(count: int, rotation: float, scale: float, rng: np.random.Generator) -> Floats:
    """`count` matrices for row vectors: stretch each axis, then turn about x, y and z in that order."""
    matrices = np.eye(3) * rng.uniform(1 - scale, 1 + scale, (count, 1, 3))
    for axis, angles in enumerate(rng.uniform(-rotation, rotation, (3, count))):
        matrices = matrices @ rotations(axis, angles)
    return matrices


def rotations(axis: int, angles: Floats) -> Floats:
    """For each angle, the matrix that turns row vectors about an axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, axis, axis] = 1
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, first, second], matrices[:, second, first] = np.sin(angles), -np.sin(angles)
    return matrices


def jitter_bones(clips: Floats, layout: Layout, spread: float, rng: np.random.Generator) -> Floats:
    """The same movement with another build and posture.

    In (clips, persons, frames, joints, 3), each bone b becomes b(I + E), with one normal E per person and
    bone. The joints beyond the bone move with it. A bone with a missing end stays as it is.
    """
    noise = rng.standard_normal((*clips.shape[:2], layout.num_joints, 3, 3), dtype=np.float32) * spread
    vectors = bones(clips, layout)
    vectors[np.isnan(vectors)] = 0
    changes = vectors.swapaxes(2, 3) @ noise
    shifts = _ancestry(layout) @ changes.reshape(*changes.shape[:3], -1)
    return clips + shifts.reshape(changes.shape).swapaxes(2, 3)


def shrink_motion(clips: Floats, most: float, rng: np.random.Generator) -> Floats:
    """The same movement with less reach, as many patients do it.

    Each of (clips, persons, frames, joints, 3) is scaled about the mean of its first and last pose. The
    factor is log-uniform from 1 − `most` up, and passes 1 a little so that real reach is not the extreme.
    """
    factors = np.exp(rng.uniform(np.log(1 - most), np.log(1 + most / 3), (len(clips), 1, 1, 1, 1)))
    rest = (clips[:, :, :1] + clips[:, :, -1:]) / 2
    return np.where(np.isnan(rest), clips, rest + (clips - rest) * factors.astype(clips.dtype))


def add_noise(clips: Floats, spread: Floats, rng: np.random.Generator) -> Floats:
    """Normal noise on each coordinate, with a standard deviation for each axis."""
    return (clips + rng.standard_normal(clips.shape, dtype=np.float32) * spread).astype(clips.dtype)


def check_mirrored(layout: Layout) -> None:
    """Require a layout that has a left and a right."""
    if layout.mirrored == tuple(range(layout.num_joints)):
        raise InputError(
            f"preprocess.mirror needs joints called left_… and right_…, and layout '{layout.name}' "
            "has none. Name the joints so, or set it to 0."
        )


def mirror_some(clips: Floats, layout: Layout, chance: float, rng: np.random.Generator) -> Floats:
    """Mirror each clip with that chance, in place."""
    flipped = rng.random(len(clips)) < chance
    clips[flipped] = mirror(clips[flipped], layout.mirrored)
    return clips


def mirror(clips: Floats, counterparts: tuple[int, ...]) -> Floats:
    """The same movement done with the other side of the body."""
    return clips[..., list(counterparts), :] * np.array([-1, 1, 1], dtype=clips.dtype)


@lru_cache(maxsize=8)
def _ancestry(layout: Layout) -> Floats:
    """`[v, u]` is 1 if joint u is v itself or one of its ancestors."""
    matrix = np.zeros((layout.num_joints, layout.num_joints), dtype=np.float32)
    for joint in range(layout.num_joints):
        ancestor = joint
        while ancestor >= 0 and not matrix[joint, ancestor]:
            matrix[joint, ancestor] = 1
            ancestor = layout.parents[ancestor]
    return matrix
