"""A skeleton's joints and bones, and what follows from them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Layout:
    """The joints of a skeleton and the bones between them.

    Args:
        name: What messages call it.
        joints: The joints' names, in the order of a clip's joint axis.
        bones: Pairs of 0-based joint indices. Their direction does not matter.
        root: The joint that clips are centred on and that trees grow from.
        up: The axis that points up: `x`, `y` or `z`, or one of them after a minus sign.
    """

    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]
    root: int
    up: str = "y"

    @property
    def num_joints(self) -> int:
        return len(self.joints)

    @cached_property
    def edge_index(self) -> Tensor:
        """Every bone in both directions, `[2, 2 · bones]`."""
        one_way = torch.tensor(self.bones, dtype=torch.long).reshape(-1, 2).t()
        return torch.cat([one_way, one_way.flip(0)], dim=1)
