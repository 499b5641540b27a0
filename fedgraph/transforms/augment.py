"""Random changes that leave a clip's class as it was. They go after `Normalise`, and keep 2D clips flat."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.graph_clip import GraphClip
from fedgraph.data.transforms import augment
from fedgraph.skeleton import Layout
from fedgraph.transforms.base import ClipTransform, checked, generator


class _Augmentation(ClipTransform):
    def _apply(self, clip: GraphClip) -> GraphClip:
        changed = self._change(clip.values[None], clip.layout, generator())[0]
        return replace(clip, values=changed * _used_axes(clip.values))

    @abstractmethod
    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        """From and to (clips, persons, frames, joints, 3)."""


class RandomRotation(_Augmentation):
    """Turns a clip about each axis by up to `rotation` radians."""

    def __init__(self, rotation: float = 0.3) -> None:
        self.rotation: float = checked("rotation", rotation)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        return clips @ augment.random_distortions(1, self.rotation, 0, rng)[0].astype(np.float32)


class RandomStretch(_Augmentation):
    """Stretches each axis by up to the fraction `scale`."""

    def __init__(self, scale: float = 0.2) -> None:
        self.scale: float = checked("scale", scale)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        return clips @ augment.random_distortions(1, 0, self.scale, rng)[0].astype(np.float32)


class RandomTurn(_Augmentation):
    """Turns a 3D clip about the vertical by up to `turn` radians. A 2D clip stays as it is."""

    def __init__(self, turn: float = 0.75) -> None:
        self.turn: float = checked("turn", turn)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        angles = rng.uniform(-self.turn, self.turn, 1) * _used_axes(clips).all()
        return clips @ augment.rotations("xyz".index(layout.up[-1]), angles)[0].astype(np.float32)


class RandomShrink(_Augmentation):
    """Reduces the range of motion by up to the fraction `shrink`. It goes after `SampleFrames`."""

    _streams = ("joint",)

    def __init__(self, shrink: float = 0.3) -> None:
        self.shrink: float = checked("shrink", shrink)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        return augment.shrink_motion(clips, self.shrink, rng)


class RandomBoneJitter(_Augmentation):
    """Gives each person another build and posture, by a random linear map of each bone.

    Args:
        bone_jitter: The standard deviation of the map's entries.
    """

    _streams = ("joint",)

    def __init__(self, bone_jitter: float = 0.1) -> None:
        self.bone_jitter: float = checked("bone_jitter", bone_jitter)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        return augment.jitter_bones(clips, layout, self.bone_jitter, rng)


class RandomNoise(_Augmentation):
    """Adds normal noise of standard deviation `noise` to each coordinate."""

    def __init__(self, noise: float = 0.01) -> None:
        self.noise: float = checked("noise", noise)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        return augment.add_noise(clips, np.full(3, self.noise), rng)


class RandomMirror(_Augmentation):
    """Swaps left and right with the chance `mirror`. It is wrong where they are different classes."""

    _streams = ("joint", "motion")

    def __init__(self, mirror: float = 0.5) -> None:
        self.mirror: float = checked("mirror", mirror)

    def _change(self, clips: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
        augment.check_mirrored(layout)
        return augment.mirror_some(clips, layout, self.mirror, rng)


def _used_axes(values: Floats) -> Mask:
    """Whether any coordinate along each axis is not zero."""
    return np.array([(np.abs(values[..., axis]) > 0).any() for axis in range(3)])
