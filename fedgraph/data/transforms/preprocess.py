"""From stored clips of any length to a model's input."""

from collections.abc import Iterable

import numpy as np

from fedgraph.config.data import PreprocessConfig
from fedgraph.data.arrays import Floats
from fedgraph.data.transforms import streams
from fedgraph.data.transforms.augment import (
    add_noise,
    check_mirrored,
    jitter_bones,
    mirror_some,
    random_distortions,
    rotations,
    shrink_motion,
)
from fedgraph.data.transforms.normalise import Normalise, apply_maps, first_person, probe_frames
from fedgraph.data.transforms.persons import persons_seen, with_persons
from fedgraph.data.transforms.sampling import SAMPLERS, blend, crop_range, neighbours, usable_frames
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout


class Preprocessor:
    """Samples frames, normalises, augments and forms the stream.

    Only the choice of frames is made clip by clip. The rest is done on a whole batch at once.
    """

    def __init__(self, config: PreprocessConfig, layout: Layout) -> None:
        if config.frames is None or config.persons is None:
            raise InputError("Set preprocess.frames and preprocess.persons before preprocessing clips.")
        if config.mirror:
            check_mirrored(layout)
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
        return streams.fill_missing(self.with_gaps(clips, rng, crop), self.layout, self.config.stream)

    def with_gaps(
        self, clips: Iterable[Floats], rng: np.random.Generator | None = None, crop: int | None = None
    ) -> Floats:
        """`batch`, but still NaN where a joint is missing."""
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
        seen = persons_seen(clip)
        usable = usable_frames(seen)
        if crop is not None:
            usable = usable[crop_range(len(usable), crop, self.config.crops)]
        frames, weights = neighbours(clip, usable, self._sample(len(usable), length, rng))
        return with_persons(frames, persons), weights, with_persons(probe_frames(clip, seen), persons)

    def _transform(self, joints: Floats, probes: Floats, rng: np.random.Generator | None) -> Floats:
        """Normalise and, in training, augment (clips, persons, frames, joints, 3)."""
        config, count = self.config, len(joints)
        probes = probes if config.per_person else first_person(probes)
        origins, matrices = self._normalise.of_clips(probes)

        if rng is not None:
            # A 2D clip must stay flat, as it is in evaluation.
            planar = ~np.any(np.abs(probes[..., 2]) > 0, axis=(1, 2, 3))
            solid = ~planar[:, None, None, None] | (np.abs(matrices[:, :, :2]) > 0).any(axis=2, keepdims=True)
            distortions = random_distortions(count, config.rotation or 0, config.scale or 0, rng)
            if config.turn:
                angles = rng.uniform(-config.turn, config.turn, count) * ~planar
                distortions = rotations(self._normalise.vertical_axis, angles) @ distortions
            matrices = matrices @ distortions[:, None] * solid

        points = apply_maps(joints, origins, matrices)
        if rng is not None and config.shrink:
            points = shrink_motion(points, config.shrink, rng)
        if rng is not None and config.bone_jitter:
            points = jitter_bones(points, self.layout, config.bone_jitter, rng) * solid[:, :, None]
        if rng is not None and config.noise:
            points = add_noise(points, config.noise * solid[:, :, None], rng)
        if rng is not None and config.mirror:
            points = mirror_some(points, self.layout, config.mirror, rng)
        return points
