"""A video's frame rate from the times of its frames, and evenly spaced poses where that rate varies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.limits import check_frames

# Frames that are further apart than this have a pause between them, in which nobody counts as seen.
_PAUSE_SECONDS = 1.0


@dataclass(frozen=True)
class Timing:
    """When a video's frames are shown.

    Attributes:
        fps: The mean rate outside pauses. None if the video gives neither times nor a rate.
        times: Each frame's seconds since the first, only if `fps` misplaces some by more than a frame.
    """

    fps: float | None
    times: Floats | None = None

    @classmethod
    def measure(cls, seconds: Sequence[float], stated_fps: float | None) -> Self:
        """A container's stated rate is often nominal, so it is kept only where the times bear it out."""
        times = np.array(seconds, np.float64) - seconds[0]
        numbers = np.arange(len(times))
        # A decoder gives 0 for a frame without a time, as at the end of an AVI or all through a raw stream.
        is_timed = times > np.maximum.accumulate(np.r_[-np.inf, times[:-1]])
        if is_timed.sum() < max(2, len(times) / 2):
            return cls(stated_fps)
        timed = numbers[is_timed]
        if stated_fps and np.abs(times[timed] * stated_fps - timed).max() <= 1:
            return cls(stated_fps)
        steps = np.diff(np.interp(numbers[: timed[-1] + 1], timed, times[timed]))
        fps = round(float(1 / steps[steps <= max(_PAUSE_SECONDS, 2 * np.median(steps))].mean()), 6)
        times = np.cumsum(np.r_[0, steps, np.full(len(times) - 1 - len(steps), 1 / fps)])
        return cls(fps, times if np.abs(times * fps - numbers).max() > 1 else None)

    def evenly_spaced(self, joints: Floats, name: object) -> Floats:
        """From one pose per frame of the video to poses of which number i is at i / `fps` seconds."""
        if self.times is None or self.fps is None:
            return joints
        count = round(self.times[-1] * self.fps) + 1
        check_frames(count, name)
        wanted = np.arange(count) / self.fps
        positions = np.interp(wanted, self.times, np.arange(len(joints)))
        earlier, nearest = positions.astype(int), positions.round().astype(int)
        later = np.minimum(earlier + 1, len(joints) - 1)
        weights = (positions - earlier).astype(np.float32)[:, None, None]
        spaced = joints[earlier] + weights * (joints[later] - joints[earlier])
        in_pause = self.times[later] - self.times[earlier] > max(_PAUSE_SECONDS, 2 / self.fps)
        spaced = np.where(np.isnan(spaced) | in_pause[:, None, None], joints[nearest], spaced)
        spaced[in_pause & (np.abs(self.times[nearest] - wanted) > 0.5 / self.fps)] = np.nan
        return spaced
