"""A run's preprocessing as PyG transforms of a `SkeletonGraph`. They call the same code as training."""

from torch_geometric.transforms import Compose

from fedgraph.transforms.augment import (
    RandomBoneJitter,
    RandomMirror,
    RandomNoise,
    RandomRotation,
    RandomShrink,
    RandomStretch,
    RandomTurn,
)
from fedgraph.transforms.normalise import DropDepth, Normalise
from fedgraph.transforms.preprocess import Preprocess
from fedgraph.transforms.sampling import KeepPersons, SampleFrames
from fedgraph.transforms.streams import Bones, Motion

__all__ = [
    "Bones",
    "Compose",
    "DropDepth",
    "KeepPersons",
    "Motion",
    "Normalise",
    "Preprocess",
    "RandomBoneJitter",
    "RandomMirror",
    "RandomNoise",
    "RandomRotation",
    "RandomShrink",
    "RandomStretch",
    "RandomTurn",
    "SampleFrames",
]
