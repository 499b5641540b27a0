"""Scores how far poses are from a human body when their joints are taken to be a layout's."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.body.statistics import lengths, quantile
from fedgraph.skeleton import Layout
from fedgraph.skeleton.joint_names import usual_names

# The misfit of each of 6,100 real Kinect clips is under the first figure. With the wrong layout of the
# same size, 99% of them are over the second.
GOOD_FIT, POOR_FIT = 0.14, 0.25
# `spread` is 0.15 to 0.6 for real bodies, and `stretch` at most 0.22.
_USUAL_SPREAD, _MAX_SPREAD, _MAX_STRETCH, _MAX_ASYMMETRY = 0.6, 0.75, 0.28, 0.4
# With fewer joints, every joint is near every other one.
_MIN_JOINTS = 12

# An adult's lengths in metres. `*` stands for either side. Only their ratios matter.
_LIMBS = {
    "*shoulder *elbow": 0.28,
    "*elbow *wrist": 0.25,
    "*hip *knee": 0.41,
    "*knee *ankle": 0.40,
    "*shoulder *hip": 0.50,
    "left_shoulder right_shoulder": 0.34,
}
# Tools place these joints differently, so only a longer distance counts against a body.
_AT_MOST = {
    "left_hip right_hip": 0.26,
    "pelvis *hip": 0.15,
    "pelvis spine": 0.32,
    "spine *shoulder": 0.40,
    "thorax *shoulder": 0.22,
    "neck *shoulder": 0.26,
    "head *shoulder": 0.38,
    "nose *shoulder": 0.34,
    "*collar *shoulder": 0.18,
    "neck head": 0.26,
    "neck head_top": 0.30,
    "nose head_top": 0.20,
    "nose *eye": 0.06,
    "*eye *ear": 0.11,
    "*eye *eye_inner": 0.03,
    "*eye *eye_outer": 0.03,
    "nose mouth_left": 0.06,
    "nose mouth_right": 0.06,
    "*wrist *hand": 0.11,
    "*wrist *thumb": 0.14,
    "*wrist *index": 0.18,
    "*wrist *pinky": 0.16,
    "*hand *hand_tip": 0.11,
    "*ankle *heel": 0.10,
    "*ankle *foot": 0.19,
    "*ankle *big_toe": 0.21,
    "*big_toe *small_toe": 0.08,
}
# Tracking noise, in metres. It is added to both lengths, so that a short bone may be a few times too long.
_NOISE = 0.05
# A limb that points at the camera looks short, so being too short counts for less than being too long.
_SHORT_WEIGHT, _MAX_SHORT_ERROR = 0.5, 0.35
_MIN_SEGMENTS = 4


@dataclass(frozen=True)
class _Segments:
    """The pairs of joints that are compared with a body. The first `limbs` have a known length."""

    first: Indices
    second: Indices
    metres: Floats
    limbs: int


def body_score(poses: Floats, layout: Layout) -> float:
    """`misfit`, raised past `POOR_FIT` if the bones are no body's. It needs no known names for that."""
    score = misfit(poses, layout)
    if score <= GOOD_FIT:
        return score
    is_large = (poses[..., 0] == poses[..., 0]).any(axis=0).sum() >= _MIN_JOINTS
    looseness = spread(poses, layout)
    is_shuffled = is_large and looseness > _MAX_SPREAD
    # Tracking noise stretches short bones too, but leaves them short.
    is_elastic = looseness > _USUAL_SPREAD and stretch(poses, layout) > _MAX_STRETCH
    if is_shuffled or is_elastic or (np.isnan(score) and asymmetry(poses, layout) > _MAX_ASYMMETRY):
        return float(np.fmax(score, 2 * POOR_FIT))
    return score


def misfit(poses: Floats, layout: Layout) -> float:
    """How far (frames, joints, 3) is from a body's proportions. NaN if too few joints are named and seen.

    It is the root mean square of the log ratios between distances and an adult's, scaled to the pose, in
    the best third of the frames. Left and right have the same lengths, so asymmetry counts too. Depth
    is often a guess, so poses that fit better without it are scored without it.
    """
    segments = _segments(layout.joints)
    if len(segments.metres) < _MIN_SEGMENTS or not segments.limbs:
        return np.nan
    squares = np.square(poses[:, segments.first] - poses[:, segments.second])
    across = squares[..., 0] + squares[..., 1]
    observed = np.sqrt(np.stack([across, across + squares[..., 2]]))
    with np.errstate(all="ignore"):
        scale = quantile(observed[..., : segments.limbs] / segments.metres[: segments.limbs], 0.7)
        errors = np.log((observed / scale[..., None] + _NOISE) / (segments.metres + _NOISE))
        weights = np.zeros(len(segments.metres))
        weights[: segments.limbs] = _SHORT_WEIGHT
        errors = np.square(np.maximum(errors, np.maximum(errors * weights, -_MAX_SHORT_ERROR)))
        seen = np.isfinite(errors)
        counts = seen.sum(axis=2)
        means = np.where(counts >= _MIN_SEGMENTS, np.where(seen, errors, 0).sum(axis=2) / counts, np.nan)
    return float(np.sqrt(np.fmin.reduce(quantile(means, 1 / 3))))


@lru_cache(maxsize=256)
def _segments(names: tuple[str, ...]) -> _Segments:
    joints = usual_names(names)

    def present(table: dict[str, float]) -> list[tuple[int, int, float]]:
        pairs = {pair.replace("*", side): m for pair, m in table.items() for side in ("left_", "right_")}
        ends = ((pair.split(), metres) for pair, metres in pairs.items())
        return [(joints[a], joints[b], metres) for (a, b), metres in ends if a in joints and b in joints]

    limbs = present(_LIMBS)
    rows = np.array([*limbs, *present(_AT_MOST)]).reshape(-1, 3)
    return _Segments(rows[:, 0].astype(np.int64), rows[:, 1].astype(np.int64), rows[:, 2], len(limbs))


def spread(poses: Floats, layout: Layout) -> float:
    """The bones' mean length over the mean distance between any two joints. It is 1 for shuffled joints."""
    bones = bone_lengths(poses, layout)
    pairs = lengths(poses[::3, :, None] - poses[::3, None])
    bones, pairs = bones[bones >= 0], pairs[pairs > 0]
    return float(bones.mean() / pairs.mean()) if len(bones) and len(pairs) else np.nan


def stretch(poses: Floats, layout: Layout) -> float:
    """The share by which a typical bone's length differs from frame to frame, apart from the body's size."""
    bones = bone_lengths(poses, layout)
    if not bones.size:
        return np.nan
    with np.errstate(all="ignore"):
        changes = np.log(bones / quantile(bones.T))
        changes = np.abs(changes - quantile(changes)[:, None])
    return float(quantile(quantile(changes.T, 0.75)))


def asymmetry(poses: Floats, layout: Layout) -> float:
    """The typical log ratio between a bone and the same bone on the other side."""
    bones = np.array(layout.bones, dtype=np.intp).reshape(-1, 2)
    mirrored = np.array(layout.mirrored)[bones]
    is_paired = (np.sort(bones) != np.sort(mirrored)).any(axis=1)
    if is_paired.sum() < _MIN_SEGMENTS:
        return np.nan
    own, other = (lengths(poses[:, a] - poses[:, b]) for a, b in (bones[is_paired].T, mirrored[is_paired].T))
    with np.errstate(all="ignore"):
        return float(quantile(quantile(np.abs(np.log(own / other)).T)))


def are_offsets(poses: Floats) -> bool:
    """Whether most joints lie on an axis, as they do when each is given in its parent's own frame."""
    sizes = np.abs(quantile(poses.transpose(1, 2, 0)))
    sizes = sizes[sizes.max(axis=1) > 0]
    on_axis = np.sort(sizes)[:, 1] <= 1e-3 * sizes.max(axis=1, initial=0)
    is_solid = sizes.any(axis=0).all()
    return bool(len(sizes) >= _MIN_JOINTS and is_solid and on_axis.mean() > 0.55)


def bone_lengths(poses: Floats, layout: Layout) -> Floats:
    """(frames, bones)."""
    first, second = np.array(layout.bones, dtype=np.intp).reshape(-1, 2).T
    return lengths(poses[:, first] - poses[:, second])
