"""Bridging the frames in which a joint was lost."""

import numpy as np

from fedgraph.data.arrays import Floats, Indices, Mask

MAX_GAP = 10


def nearest_seen(seen: Mask) -> tuple[Indices, Indices]:
    """For a (persons, frames, joints) mask, the last frame seen up to each frame and the first from it on.

    Where there is none, they are -1 and the number of frames.
    """
    length = seen.shape[1]
    frames = np.arange(length)[:, None]
    before = np.maximum.accumulate(np.where(seen, frames, -1), axis=1)
    after = np.minimum.accumulate(np.where(seen, frames, length)[:, ::-1], axis=1)[:, ::-1]
    return before, after


def fill_gaps(clip: Floats, max_gap: int = MAX_GAP) -> Floats:
    """Interpolate each joint of a (persons, frames, joints, channels) clip across short gaps.

    Gaps of more than `max_gap` frames, and those at either end, stay NaN.
    """
    seen = np.isfinite(clip[..., 0]) & np.isfinite(clip[..., 1]) & np.isfinite(clip[..., -1])
    if seen.all():
        return clip
    before, after = nearest_seen(seen)
    short = ~seen & (before >= 0) & (after < clip.shape[1]) & (after - before <= max_gap + 1)
    person, frame, joint = np.nonzero(short)
    start, end = before[short], after[short]
    weight = ((frame - start) / (end - start))[:, None]
    filled = clip.copy()
    filled[short] = (1 - weight) * clip[person, start, joint] + weight * clip[person, end, joint]
    return filled
