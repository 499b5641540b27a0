"""Removing where a person stands, their size, the unit of length and the camera's direction."""

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.transforms.axes import turning
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

# Each landmark is the mean of the first set of joints that a layout has.
_LANDMARKS = {
    "hips": (("pelvis",), ("left_hip", "right_hip")),
    "chest": (("thorax",), ("neck",), ("left_shoulder", "right_shoulder")),
    "left_elbow": (("left_elbow",),),
    "left_shoulder": (("left_shoulder",),),
    "right_shoulder": (("right_shoulder",),),
}
_NEEDED = {"facing": ("left_shoulder", "right_shoulder"), "view": ("hips", "chest", "left_elbow")}
#: A length up to this gives no direction and no unit.
TINY = 1e-9
#: A person is normalised by this many evenly spaced frames, whichever frames are then sampled.
PROBES = np.linspace(0, 1, 15)


class Normalise:
    """Finds the map x ↦ (x − origin) · matrix of each person, from a few of their frames.

    Modes:
        none: The identity.
        centre: FreqMixFormer's. The origin is the root joint in the first frame.
        scale: The origin is the root joint's median place, and the unit is the median torso length.
        facing: As `scale`, then turned about the vertical until the shoulders' median line lies along x.
        view: STGAT's, from the first frame. The origin is the pelvis, pelvis → chest becomes the
            unit vector along z, and the horizontal part of chest → left elbow points along x.

    `centre`, `scale` and `facing` also bring the layout's `up` onto y.
    """

    def __init__(self, mode: str, layout: Layout) -> None:
        self.mode = mode
        #: The axis that is vertical in the result.
        self.vertical_axis = "xyz".index({"none": layout.up[-1], "view": "z"}.get(mode, "y"))
        #: The matrix that brings the layout's `up` onto y, or the identity under `none`.
        self.upright = turning("y" if mode == "none" else layout.up, "y").astype(np.float64)
        #: The joints whose mean is each landmark that the layout has.
        self.landmarks = {"root": [layout.root]}
        for landmark, choices in _LANDMARKS.items():
            for names in choices:
                if all(layout.find(name) is not None for name in names):
                    self.landmarks.setdefault(landmark, layout.indices(names))
        for landmark in _NEEDED.get(mode, ()):
            if landmark not in self.landmarks:
                wanted = ", or ".join(" and ".join(names) for names in _LANDMARKS[landmark])
                raise InputError(
                    f"preprocess.normalise={mode} needs a joint called {wanted}, and layout '{layout.name}' "
                    "has none. Name the joints so, or use preprocess.normalise=scale."
                )

    def __call__(self, poses: Floats) -> tuple[Floats, Floats]:
        """For (people, frames, joints, 3), the origins (people, 3) and matrices (people, 3, 3)."""
        matrix = np.broadcast_to(self.upright, (len(poses), 3, 3))
        if self.mode == "none":
            return np.zeros((len(poses), 3)), matrix
        summarise = _first if self.mode in ("centre", "view") else _median
        origin = summarise(self._landmark(poses, "hips" if self.mode == "view" else "root"))
        unseen = np.isnan(origin[:, 0])
        if unseen.any():
            origin[unseen] = np.nan_to_num(summarise(_mean_joint(poses[unseen])))
        if self.mode == "centre":
            return origin, matrix

        torso = self._landmark(poses, "chest") - self._landmark(poses, "hips")
        size = summarise(np.linalg.norm(torso, axis=-1, keepdims=True))[:, 0]
        unseen = ~(size > TINY)
        if unseen.any():
            size[unseen] = _spread(poses[unseen])
        if self.mode == "facing":
            across = self._landmark(poses, "right_shoulder") - self._landmark(poses, "left_shoulder")
            y = matrix[:, :, 1]
            x = _perpendicular(_median(across), y)
            matrix = np.stack([x, y, np.cross(x, y)], axis=-1)
        elif self.mode == "view":
            z = _unit(_first(torso), fallback=matrix[:, :, 1])
            x = _perpendicular(
                _first(self._landmark(poses, "left_elbow") - self._landmark(poses, "chest")), z
            )
            matrix = np.stack([x, np.cross(z, x), z], axis=-1)
        return origin, matrix / size[:, None, None]

    def of_clips(self, probes: Floats) -> tuple[Floats, Floats]:
        """For (clips, persons, frames, joints, 3), the origins and matrices that `apply_maps` takes."""
        origins, matrices = self(probes.reshape(-1, *probes.shape[2:]))
        return origins.reshape(len(probes), -1, 1, 3), matrices.reshape(len(probes), -1, 3, 3)

    def _landmark(self, poses: Floats, name: str) -> Floats:
        if name not in self.landmarks:
            return np.full((*poses.shape[:2], 3), np.nan)
        return poses[:, :, self.landmarks[name]].mean(axis=2, dtype=np.float64)


def probe_frames(clip: Floats, seen: Mask) -> Floats:
    """Each person's `PROBES`, among the frames in which they are `seen`."""
    probes = np.full((len(clip), len(PROBES), *clip.shape[2:]), np.nan, dtype=np.float32)
    for person in range(len(clip)):
        own = seen[person].nonzero()[0]
        if len(own):
            probes[person] = clip[person].take(own[(PROBES * (len(own) - 1)).astype(np.int64)], axis=0)
    return probes


def first_person(probes: Floats) -> Floats:
    """Of (clips, persons, frames, joints, 3), only each clip's first person who is present."""
    first_seen = np.isnan(probes[:, :, 0, :, 0]).all(axis=2).argmin(axis=1)
    return probes[np.arange(len(probes)), first_seen][:, None]


def apply_maps(joints: Floats, origins: Floats, matrices: Floats) -> Floats:
    """(x − origin) · matrix for (clips, persons, frames, joints, 3), with a map for each clip or person."""
    # Tiled, because NumPy is slow to broadcast along an axis of three.
    tiled = np.tile(origins.astype(np.float32), joints.shape[3])
    centred = joints.reshape(*joints.shape[:3], -1) - tiled
    return (centred.reshape(*joints.shape[:2], -1, 3) @ matrices.astype(np.float32)).reshape(joints.shape)


def _first(values: Floats) -> Floats:
    """Of (people, frames, channels), each person's first frame that is not NaN."""
    return values[np.arange(len(values)), np.isnan(values[..., 0]).argmin(axis=1)]


def _median(values: Floats) -> Floats:
    """`np.nanmedian` over frames, but many times faster, and silent on a person who is never seen."""
    ordered, people = np.sort(values, axis=1), np.arange(len(values))
    count = (~np.isnan(values[..., 0])).sum(axis=1)
    return (ordered[people, (count - 1) // 2] + ordered[people, count // 2]) / 2


def _mean_joint(values: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=2, dtype=np.float64) / (~np.isnan(values)).sum(axis=2)


def _spread(poses: Floats) -> Floats:
    """The joints' RMS distance from their mean. For a whole body, it is close to the torso's length."""
    squares = _mean_joint(np.square(poses - _mean_joint(poses)[:, :, None])).sum(axis=-1, keepdims=True)
    spread = np.sqrt(_median(squares)[:, 0])
    return np.where(spread > TINY, spread, 1.0)


def _unit(vectors: Floats, fallback: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(lengths > TINY, vectors / np.maximum(lengths, TINY), fallback)


def _perpendicular(vectors: Floats, axis: Floats) -> Floats:
    """The direction of the part of `vectors` that is square to `axis`, or any such if there is none."""

    def square_part(of: Floats) -> Floats:
        return of - (of * axis).sum(axis=-1, keepdims=True) * axis

    spare = square_part(np.eye(3)[(np.abs(axis[:, 0]) > 0.9).astype(int)])
    return _unit(square_part(vectors), fallback=_unit(spare, fallback=spare))
