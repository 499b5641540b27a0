"""Batches for the models' tests."""

import torch
from torch_geometric.data import Batch

from fedgraph.data.graph import SkeletonGraph
from fedgraph.skeleton import Layout


def batch_of(clips, layout="ntu25"):
    """A batch of `[clips, persons, frames, joints, 3]` that keeps its dtype and its gradient."""
    batch = Batch.from_data_list([SkeletonGraph.from_array(clip.detach(), layout) for clip in clips])
    batch.x = clips.reshape(-1, 3)
    return batch


def chain(joints):
    """A layout whose joints lie in one line."""
    names = tuple(f"joint_{index}" for index in range(joints))
    return Layout(f"chain{joints}", names, tuple((index, index + 1) for index in range(joints - 1)), root=0)


def random_clips(clips=2, persons=2, frames=8, joints=25, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(clips, persons, frames, joints, 3, dtype=dtype, generator=generator)


def distance(actual, expected):
    """The norm of the difference, over the norm of `expected`."""
    return ((actual.detach().flatten() - expected.detach().flatten()).norm() / expected.norm()).item()
