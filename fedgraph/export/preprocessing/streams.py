"""Bones, motion and the places of missing joints, for `[persons, frames, joints, 3]`."""

import numpy as np
import torch
from torch import Tensor

from fedgraph.data.transforms import streams
from fedgraph.export.preprocessing.gaps import at_frames, is_seen, nearest_seen
from fedgraph.skeleton import Layout


def motion(values: Tensor) -> Tensor:
    """Each frame's change to the next. The last frame has zero."""
    return torch.cat([values[:, 1:], values[:, -1:]], dim=1) - values


def stand_in_ranks(layout: Layout) -> Tensor:
    """`[joints, joints]`: the order in which other joints stand in for one that is never seen.

    It is found by asking `streams.place_missing_joints`, and hiding each answer in turn. A joint is its own
    first choice, and one that no bones lead to comes last, with the number of joints as its rank.
    """
    count = layout.num_joints
    joints = np.arange(count)
    ranks = np.full((count, count), count)
    # Person j is asked for joint j. Each joint's coordinates are its own index.
    poses, chosen = np.tile(joints[:, None].astype(float), (count, 1, 1, 3)), joints.astype(float)
    for rank in range(count):
        asked = np.flatnonzero(~np.isnan(chosen))
        answers = chosen[asked].astype(int)
        ranks[asked, answers], poses[asked, 0, answers] = rank, np.nan
        chosen = streams.place_missing_joints(poses, layout)[joints, 0, joints, 0]
    return torch.from_numpy(ranks)


def place_missing_joints(joints: Tensor, ranks: Tensor) -> Tensor:
    """A joint stays where it was last seen, or will first be. One that is never seen lies on its stand-in."""
    seen, count = is_seen(joints), joints.size(2)
    held = at_frames(joints, nearest_seen(seen)[0])
    offered = torch.where(seen.any(dim=1, keepdim=True), ranks, count).float()
    stand_ins = torch.where(offered.amin(dim=2) < count, offered.argmin(dim=2), torch.arange(count))
    held = held.gather(2, stand_ins[:, None, :, None].expand_as(held))
    return torch.where(seen.any(dim=2)[..., None, None], held, joints)
