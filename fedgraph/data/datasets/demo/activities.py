"""MMASD's 11 activities, each as a swing between two poses."""

from typing import NamedTuple

from fedgraph.data.datasets.demo.body import HANGING, STANDING, Limb, Pose


class Activity(NamedTuple):
    """A movement from `start` to `end` and back, `tempo` times a second.

    In a `held` activity the person reaches `end` once and stays there. Otherwise they go through `middle`.
    """

    start: Pose
    end: Pose
    tempo: float
    middle: Pose | None = None
    held: bool = False


def _both(arm: Limb, leg: Limb = STANDING, trunk: tuple[float, float, float] = (0, 0, 0)) -> Pose:
    return Pose(arm, arm, leg, leg, trunk)


def _seated(left_arm: Limb, right_arm: Limb, trunk: tuple[float, float, float] = (0.1, 0, 0)) -> Pose:
    return Pose(left_arm, right_arm, _CROSSED, _CROSSED, trunk)


_CROSSED: Limb = ((0.75, 0.1, 0.65), (-1, -0.2, 0.05))
_FORWARD: Limb = ((0.05, 0, 1), (0, 0.05, 1))
_RAISED: Limb = ((0.1, 0.8, 0.6), (0.05, 1, 0.4))
_LOW_FORWARD: Limb = ((0.1, -0.7, 0.7), (0, -0.4, 1))
_OUTWARD: Limb = ((1, -0.2, 0.3), (1, 0.1, 0.3))
_ACROSS: Limb = ((-0.4, -0.3, 0.9), (-1, 0.1, 0.5))
_APART: Limb = ((0.2, -1, 0), (0.15, -1, -0.05))
_ON_KNEE: Limb = ((0.3, -1, 0.3), (0.3, -0.5, 0.8))
_BEHIND: Limb = ((0.4, -1, -0.4), (0.2, -1, -0.3))
_TO_OTHER_KNEE: Limb = ((-0.1, -0.8, 0.6), (-0.3, -0.6, 0.7))

_BEAT_UP: Limb = ((0.3, -0.9, 0.45), (-0.2, 0.6, 0.8))
_BEAT_DOWN: Limb = ((0.3, -1, 0.35), (-0.2, -0.3, 1))
_SHAKE_BACK: Limb = ((0.3, -0.9, 0.3), (0, 1, 0.35))
_SHAKE_FORTH: Limb = ((0.25, -0.6, 0.8), (0, 0.25, 1))
_SHAKE_OUT: Limb = ((0.35, -0.9, 0.4), (0.45, 0.55, 0.75))
_SHAKE_IN: Limb = ((0.2, -0.9, 0.5), (-0.5, 0.55, 0.75))
_CLAP_OPEN: Limb = ((0.35, -0.9, 0.4), (0.2, 0.4, 0.9))
_CLAP_SHUT: Limb = ((0.15, -0.9, 0.5), (-0.62, 0.4, 0.7))

ACTIVITIES = {
    "arm_swing": Activity(Pose(_RAISED, HANGING), Pose(HANGING, _RAISED), 0.5, middle=_both(_LOW_FORWARD)),
    "body_swing": Activity(
        Pose(_OUTWARD, _ACROSS, _APART, _APART, (0.05, 0.35, 0.25)),
        Pose(_ACROSS, _OUTWARD, _APART, _APART, (0.05, -0.35, -0.25)),
        0.45,
        middle=_both(_LOW_FORWARD, _APART),
    ),
    "chest_expansion": Activity(
        _both(((0.2, -0.2, 1), (-0.5, 0.1, 0.9))), _both(((1, -0.1, -0.2), (1, 0.1, 0.1))), 0.5
    ),
    "squat": Activity(
        _both(_LOW_FORWARD), _both(_FORWARD, ((0.2, -0.2, 1), (0, -1, -0.55)), (0.45, 0, 0)), 0.45
    ),
    "drumming": Activity(_seated(_BEAT_UP, _BEAT_DOWN), _seated(_BEAT_DOWN, _BEAT_UP), 1.1),
    "maracas_forward_shaking": Activity(
        _seated(_SHAKE_BACK, _SHAKE_BACK), _seated(_SHAKE_FORTH, _SHAKE_FORTH), 1.1
    ),
    "maracas_shaking": Activity(_seated(_SHAKE_OUT, _SHAKE_IN), _seated(_SHAKE_IN, _SHAKE_OUT), 1.1),
    "sing_and_clap": Activity(_seated(_CLAP_OPEN, _CLAP_OPEN), _seated(_CLAP_SHUT, _CLAP_SHUT), 1.0),
    "frog_pose": Activity(
        _both(HANGING, _APART),
        _both(((0.1, -0.7, 0.7), (-0.3, -0.6, 0.7)), ((0.8, 0.15, 0.6), (-0.3, -1, -0.5)), (0.55, 0, 0)),
        0.4,
        held=True,
    ),
    "tree_pose": Activity(
        _both(_LOW_FORWARD),
        _both(((0.55, 0.8, 0.1), (-0.7, 0.75, 0)))._replace(right_leg=((0.8, -0.6, 0.2), (-1, -0.35, -0.15))),
        0.4,
        held=True,
    ),
    "twist_pose": Activity(
        _seated(_BEHIND, _TO_OTHER_KNEE, (0, 0.9, 0)),
        _seated(_TO_OTHER_KNEE, _BEHIND, (0, -0.9, 0)),
        0.3,
        middle=_seated(_ON_KNEE, _ON_KNEE),
    ),
}
