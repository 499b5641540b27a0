"""Random changes that leave a clip's class as it was."""

import numpy as np

from fedgraph.data.arrays import Floats


def random_distortions(count: int, rotation: float, scale: float, rng: np.random.Generator) -> Floats:
    """`count` matrices for row vectors: stretch each axis, then turn about x, y and z in that order."""
    matrices = np.eye(3) * rng.uniform(1 - scale, 1 + scale, (count, 1, 3))
    for axis, angles in enumerate(rng.uniform(-rotation, rotation, (3, count))):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        turn = np.zeros((count, 3, 3))
        turn[:, axis, axis] = 1
        turn[:, first, first] = turn[:, second, second] = np.cos(angles)
        turn[:, first, second], turn[:, second, first] = np.sin(angles), -np.sin(angles)
        matrices = matrices @ turn
    return matrices


def shrink_motion(clips: Floats, most: float, rng: np.random.Generator) -> Floats:
    """The same movement with less reach, as many patients do it.

    Each of (clips, persons, frames, joints, 3) is scaled about the mean of its first and last pose. The
    factor is log-uniform from 1 − `most` up, and passes 1 a little so that real reach is not the extreme.
    """
    factors = np.exp(rng.uniform(np.log(1 - most), np.log(1 + most / 3), (len(clips), 1, 1, 1, 1)))
    rest = (clips[:, :, :1] + clips[:, :, -1:]) / 2
    return np.where(np.isnan(rest), clips, rest + (clips - rest) * factors.astype(clips.dtype))


def mirror(clips: Floats, counterparts: tuple[int, ...]) -> Floats:
    """The same movement done with the other side of the body."""
    return clips[..., list(counterparts), :] * np.array([-1, 1, 1], dtype=clips.dtype)
