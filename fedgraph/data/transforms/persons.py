"""The persons of a (persons, frames, joints, 3) clip: when each is seen, and how many there are."""

import numpy as np

from fedgraph.data.arrays import Floats, Mask


def persons_seen(clip: Floats) -> Mask:
    """Whether a person has any joint in a frame, (persons, frames)."""
    return ~np.all(np.isnan(clip[..., 0]), axis=2)


def with_persons(clip: Floats, persons: int) -> Floats:
    """A float32 copy with the first `persons` persons. Those that the clip lacks are NaN."""
    padded = np.full((persons, *clip.shape[1:]), np.nan, dtype=np.float32)
    padded[: len(clip)] = clip[:persons]
    return padded
