"""What the transforms share: the way in and out of a graph, checked settings, and torch's seed."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from fedgraph.config.data import PreprocessConfig
from fedgraph.config.fields import build
from fedgraph.data.graph_clip import GraphClip
from fedgraph.errors import InputError


class ClipTransform(BaseTransform):
    """A transform of one graph's clip. It sees missing joints as NaN, and they are filled again after it."""

    #: The streams that it makes sense of.
    _streams: ClassVar[tuple[str, ...]] = ("joint", "bone", "motion", "bone-motion")

    def forward(self, data: Data) -> Data:
        clip = GraphClip.read(data)
        if clip.stream not in self._streams:
            raise InputError(
                f"{type(self).__name__} cannot work on the {clip.stream} stream. Put it earlier: "
                "`Bones` and then `Motion` come last, each at most once."
            )
        return self._apply(clip).write(data)

    @abstractmethod
    def _apply(self, clip: GraphClip) -> GraphClip:
        """The changed clip. `clip.values` is a copy, and may be changed in place."""

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(arguments)})"


def checked(key: str, value: Any) -> Any:
    """`value`, if the config key `preprocess.<key>` allows it."""
    if value is None:
        raise InputError(f"'{key}' cannot be None. Give it a value, or leave the transform out.")
    plain = value.item() if isinstance(value, np.generic) else value
    return getattr(build(PreprocessConfig, {key: plain}), key)


def generator() -> np.random.Generator:
    """Seeded from torch's generator, which a `DataLoader` seeds anew for each worker and epoch."""
    return np.random.default_rng(int(torch.randint(2**63 - 1, (), device="cpu")))
