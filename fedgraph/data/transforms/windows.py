"""Cuts windows of a given duration from an uncut recording, whatever its frame rate."""

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.transforms.sampling import blend

#: The lengths of the windows that label a moment, as multiples of `preprocess.window`.
SCALES = (2 / 3, 1.0, 1.5)


def frames_seen(clip: Floats) -> Mask:
    """For each frame of a (persons, frames, joints, 3) clip, whether anybody is in it."""
    return ~np.all(np.isnan(clip[..., 0]), axis=(0, 2))


class Windows:
    """The windows of a (persons, frames, joints, 3) clip that holds `rate` frames a second and somebody.

    Frame i is the moment i / rate. Where nobody is seen, and beyond either end, the nearest pose stays.
    """

    def __init__(self, clip: Floats, rate: float) -> None:
        self._clip, self._rate = clip, rate
        self.seen = frames_seen(clip)
        frames = np.flatnonzero(self.seen)
        self._nearest = frames[np.searchsorted((frames[:-1] + frames[1:]) / 2, np.arange(len(self.seen)))]

    def cut(self, middles: Floats, seconds: float, frames: int) -> Floats:
        """A window around each of `middles`, in seconds, as (windows, persons, frames, joints, 3)."""
        times = middles[:, None] + seconds * (np.arange(0.5, frames) / frames - 0.5)
        positions = np.clip(times * self._rate, 0, len(self.seen) - 1)
        whole = positions.astype(np.int64)
        earlier, later = (
            self._clip[:, self._nearest.take(at, mode="clip")].swapaxes(0, 1) for at in (whole, whole + 1)
        )
        return blend(earlier, later, (positions - whole).astype(np.float32))
