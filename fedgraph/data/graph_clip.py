"""Between a graph, whose `x` is finite, and the array with NaN that the preprocessing works on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch_geometric.data import Data

from fedgraph.data.arrays import Floats
from fedgraph.data.graph import SkeletonGraph, clip_edges, dense_clips
from fedgraph.data.transforms.streams import fill_missing
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

_REBUILT = ("x", "missing", "edge_index", "clip_shape")


@dataclass(frozen=True)
class GraphClip:
    """One graph's clip.

    Attributes:
        values: Float32 (persons, frames, joints, 3), NaN where a joint is missing.
        layout: The skeleton, whose `up` is that of `values`.
        stream: What `values` are; one of `STREAMS`.
    """

    values: Floats
    layout: Layout
    stream: str = "joint"

    @classmethod
    def read(cls, graph: Data) -> Self:
        """A copy of the clip in `graph`."""
        if not isinstance(graph, Data):
            raise InputError(
                f"A transform takes a SkeletonGraph, not a {type(graph).__name__}. "
                "Wrap the clip with `SkeletonGraph.from_array(clip, layout)`."
            )
        if "ptr" in graph:
            raise InputError(
                "A transform takes one graph, not a batch. Pass it to the data set as `transform`, or apply "
                "it to each of `batch.to_data_list()`."
            )
        layout, values = _layout_of(graph), dense_clips(graph)[0].float().numpy(force=True).copy()
        if values.shape[2:] != (layout.num_joints, 3):
            raise InputError(
                f"A clip of layout '{layout.name}' has shape (persons, frames, {layout.num_joints}, 3), but "
                f"this one has {values.shape}. Give 2D clips a third coordinate of zero, and add other "
                "features to `x` after fedgraph's transforms."
            )
        if "missing" in graph:
            values[graph.missing.numpy(force=True).reshape(values.shape[:3])] = np.nan
        else:
            values[~values.any(axis=(2, 3))] = np.nan  # an absent person, as models take one
        if not np.isfinite(values).all():
            values[~np.isfinite(values).all(axis=3)] = np.nan
        return cls(values, layout, getattr(graph, "_stream", "joint"))

    def graph(self, label: int) -> SkeletonGraph:
        """A new graph of the clip."""
        return self.write(SkeletonGraph.from_array(self.values, self.layout, label))

    def write(self, graph: Data) -> Data:
        """Put the clip into `graph`, which keeps its other attributes."""
        persons, frames, joints, _ = self.values.shape
        device = graph.x.device
        if graph.clip_shape.tolist() != [[persons, frames, joints]]:
            self._check_reshapable(graph)
            graph.edge_index = clip_edges(self.layout, frames, persons).to(device)
            graph.clip_shape = torch.tensor([[persons, frames, joints]], device=device)
        graph.missing = torch.from_numpy(np.isnan(self.values[..., 0]).reshape(-1)).to(device)
        filled = fill_missing(self.values.astype(np.float32), self.layout, self.stream)
        graph.x = torch.from_numpy(filled.reshape(-1, 3)).to(device)
        graph._layout, graph._stream = self.layout, self.stream
        return graph

    def _check_reshapable(self, graph: Data) -> None:
        others = [key for key in graph.to_dict() if key not in (*_REBUILT, "y")]
        stale = [key for key in others if graph.is_node_attr(key) or graph.is_edge_attr(key)]
        persons, frames, _ = graph.clip_shape[0].tolist()
        edges = clip_edges(self.layout, frames, persons)
        if graph.edge_index is None or not torch.equal(graph.edge_index.cpu(), edges):
            stale.append("edge_index")
        if stale:
            raise InputError(
                f"Changing a clip's frames or persons would lose its own {', '.join(stale)}. "
                "Put the transforms that set them after `SampleFrames`, `KeepPersons` and `Preprocess`."
            )


def _layout_of(graph: Data) -> Layout:
    layout = getattr(graph, "_layout", None) or graph.to_dict().get("layout")
    if layout is None:
        raise InputError(
            "The graph does not say which skeleton it is. Build it with `SkeletonGraph.from_array`, or name "
            "its layout, as in `graph.layout = 'ntu25'`."
        )
    return get_layout(layout)
