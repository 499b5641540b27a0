"""Recognises a joint under the spellings that pose tools use: `ElbowLeft`, `LElbow`, `pose.LEFT_ELBOW`."""

import re
from functools import lru_cache
from typing import NamedTuple

# The name that the shipped layouts use, and other names for the same joint.
_CENTRAL = {
    "pelvis": "spine_base hip_center hip_centre center_hip mid_hip hip_mid c_hip hip hips root waist",
    "lower_spine": "spine1",
    "spine": "spine_mid mid_spine spine_navel spine_naval spine2 torso",
    "upper_spine": "spine_chest spine3 chest",
    "thorax": "spine_shoulder",
    "neck": "shoulder_center shoulder_centre center_shoulder mid_shoulder upper_neck neck_base neck_nose",
    "head": "",
    "head_top": "top_head forehead",
    "nose": "",
}
_SIDED = {
    "eye": "",
    "eye_inner": "inner_eye",
    "eye_outer": "outer_eye",
    "ear": "",
    "mouth": "",
    "collar": "clavicle",
    "shoulder": "",
    "elbow": "",
    "wrist": "",
    "hand": "",
    "hand_tip": "",
    "thumb": "",
    "index": "",
    "pinky": "",
    "hip": "",
    "knee": "",
    "ankle": "",
    "heel": "",
    "foot": "foot_index toe",
    "big_toe": "",
    "small_toe": "",
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_MAX_WORDS = 12


def _spellings() -> dict[str, str]:
    """Each spelling, in lower case and without separators, and the joint that it names."""
    spellings = {other: joint for joint, others in _CENTRAL.items() for other in (joint, *others.split())}
    for part, others in _SIDED.items():
        for side in ("left", "right"):
            joint = f"mouth_{side}" if part == "mouth" else f"{side}_{part}"
            for other in (part, *others.split()):
                for mark in (side, side[0]):
                    spellings[mark + other] = spellings[other + mark] = joint
    return {spelling.replace("_", ""): joint for spelling, joint in spellings.items()}


_SPELLINGS = _spellings()


class JointName(NamedTuple):
    """A joint's name in the shipped layouts, and the words around it, which tell sets of joints apart."""

    joint: str
    affix: str


@lru_cache(maxsize=4096)
def parse_joint_name(text: str) -> JointName | None:
    """The joint that the longest run of words in `text` names, if any does."""
    words = [word.lower() for word in _WORD.findall(text)][-_MAX_WORDS:]
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length, -1, -1):
            if joint := _SPELLINGS.get("".join(words[start : start + length])):
                around = [*words[:start], "*", *words[start + length :]]
                return JointName(joint, "_".join(word for word in around if not word.isdigit()))
    return None


def usual_names(names: tuple[str, ...]) -> dict[str, int]:
    """The joints that `names` spell, and the position of each. Of several sets, the first of the largest."""
    return max(joint_sets(names), key=len, default={})


@lru_cache(maxsize=256)
def joint_sets(names: tuple[str, ...]) -> list[dict[str, int]]:
    """The recognised names, grouped by their affix. `p1_nose` and `p2_nose` fall in different sets."""
    sets: dict[tuple[str, int], dict[str, int]] = {}
    for position, name in enumerate(names):
        if parsed := parse_joint_name(name):
            copy = 0
            while parsed.joint in sets.setdefault((parsed.affix, copy), {}):
                copy += 1
            sets[parsed.affix, copy][parsed.joint] = position
    return list(sets.values())
