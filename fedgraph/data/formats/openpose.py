"""OpenPose's output: one JSON file per frame, with everyone found in it."""

import json
from typing import Any

import numpy as np

from fedgraph.errors import InputError
from fedgraph.text import decode_text, snake_case

LAYOUTS = {25: "body25", 18: "coco18"}

# The key, and the numbers per joint: its coordinates, then a confidence.
_KEYPOINTS = (("pose_keypoints_3d", 4), ("pose_keypoints_2d", 3), ("pose_keypoints", 3))


def read_openpose_frame(content: bytes, name: object) -> np.ndarray | None:
    """(people, joints, 3), or None for nobody. A joint that was not found is NaN, and in 2D z is 0."""
    try:
        frame = json.loads(decode_text(content, name), object_hook=_with_usual_keys)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not JSON ({error.msg}). Export it again.") from None
    except (RecursionError, ValueError):  # nested, or a number, beyond what Python reads
        frame = None
    if not isinstance(frame, dict) or not isinstance(frame.get("people", False), list | None):
        raise InputError(
            f"{name} is not an OpenPose frame: it has no list `people`. Use --write_json's files."
        )
    people = [_joints(person, name) for person in frame["people"] or []]
    people = [joints for joints in people if np.isfinite(joints).any()]
    if len({len(joints) for joints in people}) > 1:
        raise InputError(f"{name}: its people have different numbers of joints. Export it again.")
    return np.array(people, dtype=np.float32) if people else None


def _with_usual_keys(entries: dict[str, Any]) -> dict[str, Any]:
    return {snake_case(key).replace("keypoints2", "keypoints_2"): value for key, value in entries.items()}


def _joints(person: Any, name: object) -> np.ndarray:
    if not isinstance(person, dict) or not any(key in person for key, _ in _KEYPOINTS):
        raise InputError(f"{name}: a person has no `pose_keypoints_2d`. Use --write_json's files.")
    key, width = next(((key, width) for key, width in _KEYPOINTS if person.get(key)), _KEYPOINTS[1])
    try:
        values = np.array(person.get(key) or [], dtype=np.float64).reshape(-1, width)
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{name}: `{key}` is not a list of {width} numbers a joint. Export it again."
        ) from None
    joints = np.zeros((len(values), 3))
    joints[:, : width - 1] = values[:, :-1]
    joints[(values[:, -1] <= 0) | ~np.isfinite(joints).all(axis=1) | ~joints.any(axis=1)] = np.nan
    return joints
