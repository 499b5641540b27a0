"""A clip as a PyTorch Geometric graph."""

import math
from functools import lru_cache
from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data

from fedgraph.data.positions import PositionStorage
from fedgraph.data.transfer import host_copy
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, LayoutLike, get_layout

# A saved graph holds these, and `torch.load` opens only the classes that it is told of.
torch.serialization.add_safe_globals([Layout, PositionStorage])


class SkeletonGraph(Data):
    """One clip, with nodes ordered (person, frame, joint).

    Attributes:
        x: Coordinates, `[persons · frames · joints, channels]`.
        edge_index: Each bone in both directions within a frame, and each joint to itself in the next.
        clip_shape: `[[persons, frames, joints]]`. A batch has one row per clip.
        y: The class index, `[1]`, if it is known.
        missing: After `SkeletonDataset` or a transform, whether each node's joint was not seen, `[nodes]`.
        pos: Another name for `x`, for PyG's spatial transforms.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        PositionStorage.adopt(self._store)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        PositionStorage.adopt(self._store)

    @property
    def pos(self) -> Tensor | None:
        return getattr(self._store, "pos", None)

    @pos.setter
    def pos(self, value: Tensor | None) -> None:
        self._store.pos = value

    def stores_as(self, data: Data) -> Self:
        """PyG calls this when it forms a batch or takes one apart. Both keep what transforms need to know."""
        self._layout, self._stream = getattr(data, "_layout", None), getattr(data, "_stream", "joint")
        return self

    @classmethod
    def from_array(cls, clip: ArrayLike | Tensor, layout: LayoutLike, y: int | None = None) -> Self:
        """Wrap a clip of shape (persons, frames, joints, 3) or (frames, joints, 3)."""
        skeleton = get_layout(layout)
        coordinates = torch.as_tensor(clip)
        if coordinates.dim() == 3:
            coordinates = coordinates.unsqueeze(0)
        if coordinates.dim() != 4 or coordinates.size(2) != skeleton.num_joints:
            raise InputError(
                f"A clip of layout '{skeleton.name}' has shape (persons, frames, {skeleton.num_joints}, 3), "
                f"but this one has {tuple(coordinates.shape)}. Pass the layout that it was recorded in."
            )
        persons, frames, joints, channels = coordinates.shape
        return cls(
            x=coordinates.reshape(-1, channels).float(),
            edge_index=clip_edges(skeleton, frames, persons),
            clip_shape=torch.tensor([[persons, frames, joints]]),
            y=None if y is None else torch.tensor([y]),
            # Not a key, so that the graph batches with those that a user builds or stored without it.
            _layout=skeleton,
        )

    def to_tensor(self) -> Tensor:
        """The coordinates of a graph or a batch as `[clips, persons, frames, joints, 3]`, without a copy."""
        return dense_clips(self)


@lru_cache(maxsize=32)
def clip_edges(layout: Layout, frames: int, persons: int) -> Tensor:
    """The spatio-temporal `edge_index`, shared by all clips of one shape."""
    nodes = torch.arange(persons * frames * layout.num_joints).view(persons, frames, layout.num_joints)
    first_joints = nodes[:, :, 0].reshape(1, -1, 1)
    spatial = (layout.edge_index.unsqueeze(1) + first_joints).flatten(1)
    temporal = torch.stack([nodes[:, :-1].flatten(), nodes[:, 1:].flatten()])
    return torch.cat([spatial, temporal], dim=1)


def dense_clips(batch: Data) -> Tensor:
    """View a graph or a batch as `[clips, persons, frames, joints, channels]`, without a copy."""
    if "clip_shape" not in batch:
        raise InputError("The batch has no `clip_shape`. Build its graphs with `SkeletonGraph.from_array`.")
    shapes = sorted({tuple(shape) for shape in host_copy(batch.clip_shape).tolist()})
    if len(shapes) != 1:
        raise InputError(
            f"The clips of a batch must share (persons, frames, joints), but this one mixes {shapes}. "
            "Resample and pad them to one shape first."
        )
    nodes = math.prod(shapes[0])
    if nodes and len(batch.x) % nodes:
        raise InputError(
            f"{len(batch.x)} nodes are no whole number of clips of (persons, frames, joints) {shapes[0]}. "
            "Leave out transforms that add or remove nodes, such as `VirtualNode` or `FixedPoints`."
        )
    return batch.x.unflatten(0, (-1, *shapes[0]))
