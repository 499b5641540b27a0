"""From stored clips of any length to a model's input."""

from collections.abc import Iterable

import numpy as np

from fedgraph.config.data import PreprocessConfig
from fedgraph.data.arrays import Floats
from fedgraph.data.transforms import streams
from fedgraph.data.transforms.augment import (
    jitter_bones,
    mirror,
    random_distortions,
    rotations,
    shrink_motion,
)
from fedgraph.data.transforms.normalise import Normalise
from fedgraph.data.transforms.sampling import SAMPLERS, blend, crop_range
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

# A person is normalised by this many evenly spaced frames, whichever frames are then sampled.
_PROBES = np.linspace(0, 1, 15)


class Preprocessor:
    """Samples frames, normalises, augments and forms the stream.

    Only the choice of frames is made clip by clip. The rest is done on a whole batch at once.
    """

    def __init__(self, config: PreprocessConfig, layout: Layout) -> None:
        if config.frames is None or config.persons is None:
            raise InputError("Set preprocess.frames and preprocess.persons before preprocessing clips.")
        if config.mirror and layout.mirrored == tuple(range(layout.num_joints)):
            raise InputError(
                f"preprocess.mirror needs joints called left_… and right_…, and layout '{layout.name}' "
                "has none. Name the joints so, or set it to 0."
            )
        self.config = config.resolved({})
        self.layout = layout
        self.shape = (config.persons, config.frames, layout.num_joints, 3)
        self._sample = SAMPLERS[str(self.config.sampling)]
        self._normalise = Normalise(str(self.config.normalise), layout)

    def __call__(self, clip: Floats, rng: np.random.Generator | None = None) -> Floats:
        """One (persons, frames, joints, 3) clip, as finite float32. `rng` means training."""
        return self.batch([clip], rng)[0]

    def batch(
        self, clips: Iterable[Floats], rng: np.random.Generator | None = None, crop: int | None = None
    ) -> Floats:
        """Several clips, as (clips, persons, frames, joints, 3): whole, or crop `crop` of `config.crops`."""
        picked = [self._pick_frames(clip, rng, crop) for clip in clips]
        if not picked:
            raise InputError("A batch needs at least one clip.")
        frames, weights, probes = (np.stack(part) for part in zip(*picked, strict=True))
        if self.config.flat:
            frames[..., 2] *= 0
            probes[..., 2] *= 0
        length = self.shape[1]
        earlier, later = frames[:, :, :length], frames[:, :, length:]
        moving = self.config.stream.endswith("motion")

        # STGAT takes its motion between neighbouring frames of the recording, not of the sample.
        motion_first = moving and self.config.sampling == "stgat"
        values = self._transform(frames if motion_first else blend(earlier, later, weights), probes, rng)
        if self.config.stream.startswith("bone"):
            values = streams.bones(values, self.layout)
        if moving:
            values = values[:, :, length:] - values[:, :, :length] if motion_first else streams.motion(values)

        if np.isnan(values).any():
            if self.config.stream == "joint":
                values = streams.place_missing_joints(values, self.layout)
            values[np.isnan(values)] = 0
        return values

    def _pick_frames(
        self, clip: Floats, rng: np.random.Generator | None, crop: int | None
    ) -> tuple[Floats, Floats, Floats]:
        """The frames on either side of each sampled position, the later ones' weights, and the probes."""
        persons, length, joints, _ = self.shape
        if clip.ndim != 4 or clip.shape[2:] != (joints, 3):
            raise InputError(
                f"A clip of layout '{self.layout.name}' has shape (persons, frames, {joints}, 3), "
                f"but this one has {clip.shape}. Pass the layout that it was recorded in."
            )
        clip = clip[:persons]
        seen = ~np.all(np.isnan(clip[..., 0]), axis=2)
        usable = np.flatnonzero(seen.any(axis=0))
        if not len(usable):
            raise InputError("The clip has no frame with a person in it.")
        if crop is not None:
            usable = usable[crop_range(len(usable), crop, self.config.crops)]
        positions = self._sample(len(usable), length, rng)
        earlier = positions.astype(np.int64)
        chosen = usable.take(np.concatenate([earlier, earlier + 1]), mode="clip")

        frames = np.full((persons, 2 * length, joints, 3), np.nan, dtype=np.float32)
        frames[: len(clip)] = clip.take(chosen, axis=1)
        probes = np.full((persons, len(_PROBES), joints, 3), np.nan, dtype=np.float32)
        for person in range(len(clip)):
            own = seen[person].nonzero()[0]
            if len(own):
                probes[person] = clip[person].take(own[(_PROBES * (len(own) - 1)).astype(np.int64)], axis=0)
        return frames, (positions - earlier).astype(np.float32), probes

    def _transform(self, joints: Floats, probes: Floats, rng: np.random.Generator | None) -> Floats:
        """Normalise and, in training, augment (clips, persons, frames, joints, 3)."""
        config, count = self.config, len(joints)
        if not config.per_person:
            first_seen = np.isnan(probes[:, :, 0, :, 0]).all(axis=2).argmin(axis=1)
            probes = probes[np.arange(count), first_seen][:, None]
        origins, matrices = self._normalise(probes.reshape(-1, *probes.shape[2:]))
        origins, matrices = origins.reshape(count, -1, 1, 3), matrices.reshape(count, -1, 3, 3)

        if rng is not None:
            # A 2D clip must stay flat, as it is in evaluation.
            planar = ~np.any(np.abs(probes[..., 2]) > 0, axis=(1, 2, 3))
            solid = ~planar[:, None, None, None] | (np.abs(matrices[:, :, :2]) > 0).any(axis=2, keepdims=True)
            distortions = random_distortions(count, config.rotation or 0, config.scale or 0, rng)
            if config.turn:
                angles = rng.uniform(-config.turn, config.turn, count) * ~planar
                distortions = rotations(self._normalise.vertical_axis, angles) @ distortions
            matrices = matrices @ distortions[:, None] * solid

        # Tiled, because NumPy is slow to broadcast along an axis of three.
        tiled = np.tile(origins.astype(np.float32), self.layout.num_joints)
        centred = joints.reshape(*joints.shape[:3], -1) - tiled
        points = centred.reshape(*joints.shape[:2], -1, 3) @ matrices.astype(np.float32)
        if rng is not None and config.shrink:
            points = shrink_motion(points.reshape(joints.shape), config.shrink, rng).reshape(points.shape)
        if rng is not None and config.bone_jitter:
            jittered = jitter_bones(points.reshape(joints.shape), self.layout, config.bone_jitter, rng)
            points = jittered.reshape(points.shape) * solid
        if rng is not None and config.noise:
            points += rng.standard_normal(points.shape, dtype=np.float32) * (config.noise * solid)
        joints = points.reshape(joints.shape)
        if rng is not None and config.mirror:
            flipped = rng.random(count) < config.mirror
            joints[flipped] = mirror(joints[flipped], self.layout.mirrored)
        return joints
