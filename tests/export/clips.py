"""Clips at the edges of what preprocessing handles."""

import numpy as np


def awkward_clips(layout):
    rng = np.random.default_rng(1)

    def people(count, frames):
        return rng.normal(size=(count, frames, layout.num_joints, 3)).astype(np.float32)

    # In float64, some fourteenths of 14 and of 70 fall just short of a whole frame.
    for frames in (1, 2, 15, 71):
        yield f"{frames} frames", people(1, frames)
    clip = people(2, 30)
    clip[0, :, layout.root] = clip[1, :3, layout.root] = np.nan
    yield "no root", clip
    clip = people(1, 20)
    clip[:, :, :-1] = np.nan
    yield "one joint", clip
    clip = people(2, 40)
    clip[rng.random(clip.shape[:3]) < 0.9] = np.nan
    yield "mostly gaps", clip
