"""An articulated body with Kinect's 25 joints, in metres. It faces −z, with its right hand towards +x."""

from typing import NamedTuple

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.skeleton import get_layout

LAYOUT = "ntu25"

Direction = tuple[float, float, float]  # outwards, upwards, forwards
Limb = tuple[Direction, Direction]  # the upper part, then the lower

HANGING: Limb = ((0.15, -1, 0), (0.1, -1, 0.15))
STANDING: Limb = ((0.05, -1, 0), (0, -1, -0.05))


class Pose(NamedTuple):
    """Where each limb points. Arms turn with the trunk, whose angles are (bend, twist, lean) in radians."""

    left_arm: Limb = HANGING
    right_arm: Limb = HANGING
    left_leg: Limb = STANDING
    right_leg: Limb = STANDING
    trunk: tuple[float, float, float] = (0, 0, 0)

    def as_array(self) -> Floats:
        """(9, 3): eight directions, then the trunk's angles."""
        return np.array([*self.left_arm, *self.right_arm, *self.left_leg, *self.right_leg, self.trunk], float)


class Build(NamedTuple):
    """A person's height, and their proportions relative to the average."""

    height: float
    arms: float
    legs: float
    width: float


def rotation(axis: int, angles: Floats | float) -> Floats:
    """Matrices that turn column vectors about a coordinate axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    turn = np.zeros((*np.shape(angles), 3, 3))
    turn[..., axis, axis] = 1
    turn[..., first, first] = turn[..., second, second] = np.cos(angles)
    turn[..., second, first], turn[..., first, second] = np.sin(angles), -np.sin(angles)
    return turn


def joint_positions(poses: Floats, build: Build) -> Floats:
    """Forward kinematics, from (frames, 9, 3) poses to (frames, 25, 3) joints that rest on the floor."""
    bend, twist, lean = poses[:, 8].T
    trunk = rotation(2, lean) @ rotation(0, -bend) @ rotation(1, twist)
    across, up, back = trunk.transpose(2, 0, 1)
    joints = {"pelvis": np.zeros_like(up), "spine": 0.15 * up + 0.01 * back, "thorax": 0.28 * up}
    joints |= {"neck": 0.32 * up, "head": 0.41 * up - 0.015 * back}

    directions = poses[:, :8] / np.linalg.norm(poses[:, :8], axis=-1, keepdims=True)
    for index, (side, sign) in enumerate((("left", -1), ("right", 1))):
        limbs = (directions * (sign, 1, -1)).reshape(-1, 4, 2, 3)
        upper_arm, forearm = np.einsum("tij,tsj->sti", trunk, limbs[:, index])
        thigh, shin = limbs[:, 2 + index].swapaxes(0, 1)
        shoulder = 0.27 * up + sign * 0.11 * build.width * across
        elbow = shoulder + 0.17 * build.arms * upper_arm
        wrist = elbow + 0.15 * build.arms * forearm
        hip = joints["pelvis"] + (sign * 0.055 * build.width, -0.02, 0)
        knee = hip + 0.24 * build.legs * thigh
        ankle = knee + 0.23 * build.legs * shin
        parts = {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hand": wrist + 0.04 * forearm}
        parts |= {"hand_tip": wrist + 0.08 * forearm, "thumb": wrist + 0.04 * forearm + 0.02 * up}
        parts |= {"hip": hip, "knee": knee, "ankle": ankle, "foot": ankle + np.array([0, -0.025, -0.07])}
        joints |= {f"{side}_{name}": place for name, place in parts.items()}

    body = np.stack([joints[name] for name in get_layout(LAYOUT).joints], axis=1)
    # The feet stay where they are, and the hips move over them.
    body -= (joints["left_ankle"] + joints["right_ankle"])[:, None] / 2
    body[..., 1] -= body[..., 1].min(axis=1, keepdims=True)
    return body * build.height
