"""A made-up person, in any layout, who raises the left arm."""

import numpy as np

from fedgraph.skeleton import get_layout

# Metres, y up, with the feet on the floor. A joint of the left side is mirrored for the right.
_PLACES = {
    "pelvis": (0, 0.96, 0),
    "lower_spine": (0, 1.06, 0),
    "spine": (0, 1.18, 0),
    "upper_spine": (0, 1.3, 0),
    "thorax": (0, 1.43, 0),
    "neck": (0, 1.48, 0),
    "head": (0, 1.64, 0),
    "head_top": (0, 1.76, 0),
    "nose": (0, 1.62, -0.1),
    "eye_inner": (0.02, 1.66, -0.08),
    "eye": (0.03, 1.66, -0.08),
    "eye_outer": (0.045, 1.66, -0.07),
    "ear": (0.08, 1.64, 0),
    "mouth": (0.025, 1.58, -0.08),
    "collar": (0.05, 1.43, 0),
    "shoulder": (0.18, 1.42, 0),
    "elbow": (0.23, 1.15, 0.02),
    "wrist": (0.26, 0.9, -0.03),
    "hand": (0.27, 0.83, -0.04),
    "hand_tip": (0.27, 0.76, -0.04),
    "thumb": (0.24, 0.83, -0.07),
    "index": (0.26, 0.8, -0.06),
    "pinky": (0.28, 0.81, -0.02),
    "hip": (0.1, 0.93, 0),
    "knee": (0.11, 0.51, -0.02),
    "ankle": (0.11, 0.09, 0.02),
    "heel": (0.11, 0.04, 0.06),
    "foot": (0.13, 0.03, -0.12),
    "big_toe": (0.11, 0.02, -0.15),
    "small_toe": (0.16, 0.02, -0.12),
}
_ARM = ("elbow", "wrist", "hand", "hand_tip", "thumb", "index", "pinky")
_LOWER_LEG = ("knee", "ankle", "heel", "foot", "big_toe", "small_toe")


def person(layout, frames=6, *, swing=1.2, seated=False):
    """(frames, joints, 3) in metres with y up, whatever the layout's own up axis."""
    skeleton = get_layout(layout)
    poses = np.zeros((frames, skeleton.num_joints, 3))
    angles = np.linspace(0, swing, frames)
    for joint, name in enumerate(skeleton.joints):
        part = name.replace("left_", "").replace("right_", "").replace("_left", "").replace("_right", "")
        if part not in _PLACES:  # one of ROMP's extra joints
            poses[:, joint] = poses[:, min(skeleton.parents[joint], joint - 1)] + 0.01
            continue
        poses[:, joint] = np.multiply(_PLACES[part], (-1 if "right" in name else 1, 1, 1))
        if "left" in name and part in _ARM:
            x, y, _ = np.subtract(_PLACES[part], _PLACES["shoulder"])
            turned = (x + 1j * y) * np.exp(1j * angles) + complex(*_PLACES["shoulder"][:2])
            poses[:, joint, 0], poses[:, joint, 1] = turned.real, turned.imag
        if seated and part in _LOWER_LEG:
            poses[:, joint] += (0, 0.4, -0.4)
    return poses.round(4)


def in_camera(layout, frames=6, **options):
    """As a Kinect sees the person, from 2.5 m."""
    return (person(layout, frames, **options) + np.array([0.1, -0.9, 2.5])).round(4)


def in_pixels(layout, frames=6, *, scale=300, centre=640, **options):
    """(frames, joints, 3) in a picture of 1280 by 720, with z = 0."""
    return (person(layout, frames, **options) * (scale, -scale, 0) + np.array([centre, 650, 0])).round(2)


def with_confidence(poses, confidence=0.9, channels=2):
    return np.concatenate([poses[..., :channels], np.full((*poses.shape[:-1], 1), confidence)], axis=-1)


def only(poses, layout, *parts):
    """The poses with every joint missing whose name has none of `parts` in it."""
    kept = [any(part in joint for part in parts) for joint in get_layout(layout).joints]
    return np.where(np.array(kept)[:, None], poses, np.nan)
