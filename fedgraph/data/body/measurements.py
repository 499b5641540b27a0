"""Measures a body's direction, size and proportions, by which recordings can be compared."""

from dataclasses import dataclass

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.statistics import lengths, quantile, some_frames
from fedgraph.skeleton import Layout
from fedgraph.skeleton.joint_names import usual_names

_FRAMES_USED = 16
_LIMBS = {
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "thigh": ("hip", "knee"),
    "shin": ("knee", "ankle"),
}
# The first group that a layout has gives the point.
_SHOULDERS = (("left_shoulder", "right_shoulder"), ("thorax",), ("neck",), ("head",), ("nose",))
_HIPS = (("left_hip", "right_hip"), ("pelvis",))


@dataclass(frozen=True)
class BodyMeasurements:
    """Medians over a person's frames, in the clip's own axes and units.

    Attributes:
        direction: The unit vector from the hips to the shoulders.
        torso: The distance between them.
        proportions: `shoulders`, `hips`, `upper_arm`, `forearm`, `thigh` and `shin` as shares of the torso.
            Those that were never seen are absent.
    """

    direction: tuple[float, float, float]
    torso: float
    proportions: dict[str, float]

    @property
    def up(self) -> str:
        """The axis nearest to `direction`, spelled as a layout's `up`."""
        return nearest_axis(np.array(self.direction))


def measure_body(poses: Floats, layout: Layout) -> BodyMeasurements | None:
    """Measure one person's (frames, joints, 3). None if the hips or the shoulders are unnamed or unseen."""
    torsos = torso_vectors(poses, layout)
    seen = np.flatnonzero(lengths(torsos) > 0)
    if not len(seen):
        return None
    rows = seen[:: -(-len(seen) // _FRAMES_USED)]
    poses, torsos = poses[rows].astype(np.float64), torsos[rows]
    torso = lengths(torsos)
    direction = quantile((torsos / torso[:, None]).T)
    direction /= max(float(lengths(direction)), 1e-12)

    joints = usual_names(layout.joints)
    pairs = {f"{part}s": [(f"left_{part}", f"right_{part}")] for part in ("shoulder", "hip")}
    pairs |= {n: [(f"{s}_{a}", f"{s}_{b}") for s in ("left", "right")] for n, (a, b) in _LIMBS.items()}
    proportions = {}
    for name, sides in pairs.items():
        if ends := [(joints[a], joints[b]) for a, b in sides if a in joints and b in joints]:
            first, second = np.array(ends).T
            share = float(quantile((lengths(poses[:, first] - poses[:, second]) / torso[:, None]).ravel()))
            if np.isfinite(share):
                proportions[name] = share
    return BodyMeasurements(tuple(direction.tolist()), float(quantile(torso)), proportions)


def torso_vectors(poses: Floats, layout: Layout) -> Floats:
    """(frames, 3) from the hips to the shoulders. NaN where either is unnamed or unseen."""
    return _point(poses, layout, _SHOULDERS) - _point(poses, layout, _HIPS)


def nearest_axis(vector: Floats) -> str:
    axis = int(np.abs(vector).argmax())
    return ("-" if vector[axis] < 0 else "") + "xyz"[axis]


def steady_up(poses: Floats, layout: Layout) -> str | None:
    """The axis that the torso is within 45 degrees of in nearly every frame, if there is one."""
    torsos = torso_vectors(some_frames(poses, _FRAMES_USED), layout)
    sizes = lengths(torsos)
    directions = torsos[sizes > 0] / sizes[sizes > 0, None]
    if not len(directions):
        return None
    total = directions.sum(axis=0)
    axis = int(np.abs(total).argmax())
    is_along = directions[:, axis] * np.sign(total[axis]) > 0.707
    return nearest_axis(total) if is_along.sum() >= 0.85 * len(is_along) else None


def is_on_floor(poses: Floats) -> bool:
    """Whether z is the height above a floor, rather than the distance from a camera."""
    low, high = np.fmin.reduce(poses[..., 2], axis=None), np.fmax.reduce(poses[..., 2], axis=None)
    return bool(abs(low) < 0.15 * high)


def _point(poses: Floats, layout: Layout, groups: tuple[tuple[str, ...], ...]) -> Floats:
    joints = usual_names(layout.joints)
    for group in groups:
        if all(name in joints for name in group):
            return (poses[:, joints[group[0]]].astype(np.float64) + poses[:, joints[group[-1]]]) / 2
    return np.full((len(poses), poses.shape[2]), np.nan)
