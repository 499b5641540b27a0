"""What a model is shown of (..., frames, joints, 3) coordinates: joints, bones, or their motion."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.transforms.gaps import nearest_seen
from fedgraph.skeleton import Layout


def bones(joints: Floats, layout: Layout) -> Floats:
    """Each joint minus its parent. A root has zero."""
    parents = [joint if parent < 0 else parent for joint, parent in enumerate(layout.parents)]
    return joints - joints.take(parents, axis=-2)


def motion(values: Floats) -> Floats:
    """Each frame's change to the next. The last frame has zero."""
    return np.diff(values, axis=-3, append=values[..., -1:, :, :])


def fill_missing(values: Floats, layout: Layout, stream: str) -> Floats:
    """Make a stream finite, partly in place. Missing joints are placed, and all else becomes zero."""
    if np.isnan(values).any():
        if stream == "joint":
            values = place_missing_joints(values, layout)
        values[np.isnan(values)] = 0
    return values


def place_missing_joints(joints: Floats, layout: Layout) -> Floats:
    """Give a visible person's missing joints a likely place, since zero would put them at the origin.

    A joint stays where it was last seen, or will first be. One that is never seen lies on its
    nearest neighbour that is. Frames without the person stay NaN.
    """
    people = joints.reshape(-1, *joints.shape[-3:])
    seen = ~np.isnan(people[..., 0])
    holes = ~seen & seen.any(axis=2, keepdims=True)
    affected = holes.any(axis=(1, 2))
    if not affected.any():
        return joints
    before, after = nearest_seen(seen[affected])
    frames = np.where(before >= 0, before, np.minimum(after, seen.shape[1] - 1))
    held = np.take_along_axis(people[affected], frames[..., None], axis=1)

    children = np.flatnonzero(np.array(layout.parents) >= 0)
    parents = np.array(layout.parents)[children]
    known = np.any(seen[affected], axis=1)
    while True:
        count = known.sum()
        for target, source in ((children, parents), (parents, children)):
            person, bone = np.nonzero(~known[:, target] & known[:, source])
            held[person, :, target[bone]] = held[person, :, source[bone]]
            known[person, target[bone]] = True
        if known.sum() == count:
            break
    placed = people.copy()
    placed[holes] = held[holes[affected]]
    return placed.reshape(joints.shape)
