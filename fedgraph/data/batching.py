"""Batches for the training loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.graph import SkeletonGraph, clip_edges
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.training_windows import TrainingWindows
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.skeleton import Layout


@dataclass(frozen=True)
class BatchLoader:
    """Makes batches from one store, always with the same preprocessing."""

    store: ClipStore
    preprocessor: Preprocessor

    def __call__(self, indices: Indices, rng: np.random.Generator | None) -> Batch:
        clips = self.preprocessor.batch((self._clip(int(index), rng) for index in indices), rng)
        return collate(clips, self.store.layout, self.store.labels[np.asarray(indices)])

    def crops(self, indices: Indices) -> list[Batch]:
        """One batch for each of `preprocess.crops`, not augmented."""
        return crop_batches([self._clip(int(index), None) for index in indices], self.preprocessor)

    def _clip(self, index: int, rng: np.random.Generator | None) -> Floats:
        return self._windows(index, rng) if self._windows else self.store.clip(index)

    @cached_property
    def _windows(self) -> TrainingWindows | None:
        seconds, (persons, frames, _, _) = self.preprocessor.config.window, self.preprocessor.shape
        is_uncut = self.store.has("timeline")
        return TrainingWindows(self.store, seconds, persons, frames) if seconds and is_uncut else None


def crop_batches(clips: Sequence[Floats], preprocessor: Preprocessor) -> list[Batch]:
    """The batches whose logits are averaged in evaluation, one for each of `preprocess.crops`."""
    crops = range(preprocessor.config.crops)
    return [collate(preprocessor.batch(clips, crop=crop), preprocessor.layout) for crop in crops]


def make_batch(
    store: ClipStore,
    indices: Sequence[int] | Indices,
    preprocessor: Preprocessor,
    rng: np.random.Generator | None = None,
) -> Batch:
    """The clips at `indices`, preprocessed, with their labels. `rng` means training."""
    return BatchLoader(store, preprocessor)(np.asarray(indices), rng)


def collate(clips: Floats, layout: Layout, labels: Indices | None = None) -> Batch:
    """What `Batch.from_data_list` gives for (clips, persons, frames, joints, 3), without copying.

    Batches of one shape share their `edge_index` and `batch`, which must not be changed in place.
    """
    count, persons, frames, joints, channels = clips.shape
    edge_index, owners = _topology(layout, frames, persons, count)
    steps, nodes = torch.arange(count + 1), persons * frames * joints
    batch = Batch(
        _base_cls=SkeletonGraph,
        x=torch.from_numpy(clips).reshape(-1, channels),
        edge_index=edge_index,
        clip_shape=torch.tensor([[persons, frames, joints]]).repeat(count, 1),
        y=None if labels is None else torch.from_numpy(labels),
        batch=owners,
        ptr=steps * nodes,
        _layout=layout,
    )
    # What PyG needs to take the batch apart again.
    sizes = {"x": nodes, "edge_index": edge_index.size(1) // count, "clip_shape": 1, "y": 1}
    batch._num_graphs = count
    batch._slice_dict = {key: steps * size for key, size in sizes.items() if key in batch}
    batch._inc_dict = {key: steps[:-1] * (nodes if key == "edge_index" else 0) for key in batch._slice_dict}
    return batch


@lru_cache(maxsize=4)
def _topology(layout: Layout, frames: int, persons: int, count: int) -> tuple[Tensor, Tensor]:
    nodes = persons * frames * layout.num_joints
    # The cache outlives an evaluation, and autograd refuses tensors made in inference mode.
    with torch.inference_mode(False):
        clips = torch.arange(count)
        edges = clip_edges(layout, frames, persons).unsqueeze(1) + (clips * nodes).view(1, -1, 1)
        return edges.flatten(1), clips.repeat_interleave(nodes)
