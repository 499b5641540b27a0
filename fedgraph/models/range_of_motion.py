"""A small network on how far each bone swings, for judging how well an exercise was done."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from fedgraph.models.base import SkeletonModel, positive_ints
from fedgraph.ops.indexing import select
from fedgraph.skeleton import LayoutLike

# Roughly the mean and the spread of the ranges. They are constants, since batch norm's statistics
# would differ between a site of patients and a site of healthy people.
_TYPICAL_RANGE, _TYPICAL_SPREAD = 0.06, 0.125
# They keep the gradient finite for a bone without length, and for one that never moves.
_LENGTH_FLOOR, _VARIANCE_FLOOR = 1e-4, 1e-8


class RangeOfMotion(SkeletonModel):
    """A multilayer perceptron on each bone's range of motion. It follows no paper.

    With p(v) the parent of joint v, the range of its bone along each axis is

        r[v] = std_t unit(x[t, v] − x[t, p(v)]).

    It leaves out a person's build, mean posture and the order of frames, by which a larger model learns
    to recognise the few patients that it trains on. Persons are averaged before the classifier. It takes
    `SkeletonModel`'s arguments, and this as `**architecture`:

    Args:
        widths: The size of each hidden layer.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "tiny": {"widths": [64, 64]},
        "small": {"widths": [256, 256]},
    }
    parents: Tensor

    def __init__(self, layout: LayoutLike, num_classes: int, size: str = "tiny", **options: Any) -> None:
        super().__init__(layout, num_classes, size, **options)
        widths = positive_ints("widths", self.architecture["widths"])
        self.architecture = {"widths": widths}
        parents = [joint if parent < 0 else parent for joint, parent in enumerate(self.layout.parents)]
        self.register_buffer("parents", torch.tensor(parents), persistent=False)
        sizes = [3 * self.layout.num_joints, *widths]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.classifier = nn.Linear(sizes[-1], self.num_classes)

    def ranges(self, clips: Tensor) -> Tensor:
        """r as `[clips, persons, joints, 3]`."""
        bones = clips - select(clips, 3, self.parents)
        directions = bones / (bones.square().sum(dim=4, keepdim=True) + _LENGTH_FLOOR).sqrt()
        swings = directions - directions.mean(dim=2, keepdim=True)
        return (swings.square().mean(dim=2) + _VARIANCE_FLOOR).sqrt()

    def features(self, batch: Data | Tensor) -> Tensor:
        clips = self.clips(batch)
        hidden = (self.ranges(clips).flatten(2) - _TYPICAL_RANGE) / _TYPICAL_SPREAD
        for layer in self.layers:
            hidden = layer(hidden).relu()
        return hidden.to(clips.dtype).mean(dim=1)
