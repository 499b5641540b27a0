"""Lets PyG's spatial transforms, which work on `pos`, move the coordinates in a graph's `x`."""

from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data.storage import GlobalStorage

from fedgraph.errors import InputError


class PositionStorage(GlobalStorage):
    """A graph's attributes, in which `pos` is another name for `x`.

    A transform reads `pos` and then assigns it, which replaces `x`. A program that assigns `pos` without
    reading it means an attribute of its own, and gets one.
    """

    _pos_was_read = False

    @classmethod
    def adopt(cls, store: GlobalStorage) -> None:
        """Turn `store` into one of these. PyG has no hook for the class of a graph's storage."""
        object.__setattr__(store, "__class__", cls)

    @property
    def pos(self) -> Tensor:
        if "pos" in self:
            return self["pos"]
        self._pos_was_read = "x" in self
        return self.x

    @pos.setter
    def pos(self, value: Tensor | None) -> None:
        if value is None or "pos" in self or not self._pos_was_read:
            self["pos"] = value
        else:
            self.x = self._checked(value)
        self._pos_was_read = False

    def __copy__(self) -> Self:
        copied = super().__copy__()
        copied._pos_was_read = False
        return copied

    def __deepcopy__(self, memo: dict[int, Any] | None) -> Self:
        return super().__deepcopy__(memo).__copy__()

    def _checked(self, moved: Tensor) -> Tensor:
        if moved.shape != self.x.shape:
            raise InputError(
                f"`pos` is a SkeletonGraph's coordinates, {list(self.x.shape)}, and cannot become "
                f"{list(moved.shape)}. Use `fedgraph.transforms.SampleFrames` to change the number of nodes."
            )
        if (moved.isnan().any(dim=-1) & ~self.x.isnan().any(dim=-1)).any():
            raise InputError(
                "The transform spread the NaN of a missing joint to the others. Put one of "
                "`fedgraph.transforms` before it, such as `Normalise()`, which fills missing joints."
            )
        if "missing" not in self:
            return moved
        # Models know an absent person by their zeros.
        absent = self.missing & (self.x == 0).all(dim=-1)
        return torch.where(absent.unsqueeze(-1), 0, moved)
