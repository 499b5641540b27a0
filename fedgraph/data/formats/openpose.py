"""OpenPose's output: one JSON file per frame, with everyone found in it."""

from dataclasses import replace
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import read_frame_files
from fedgraph.data.formats.common.layout_choice import choose_for_tool
from fedgraph.data.formats.common.points import as_points
from fedgraph.data.formats.common.source import Source, parse_json
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.text import snake_case

NAME = "OpenPose"

_LAYOUTS = ("body25", "body25b", "coco18", "coco17", "halpe26")
# The key, and the numbers per joint: its coordinates, then a confidence.
_KEYPOINTS = (("pose_keypoints_3d", 4), ("pose_keypoints_2d", 3), ("pose_keypoints", 3))


def recognises(source: Source) -> bool:
    is_named = not source.is_one_file and source.files[0].name.lower().endswith("_keypoints.json")
    return is_named or "people" in _with_usual_keys(source.json)


def read(source: Source) -> Recording:
    detections = read_frame_files(source, read_openpose_frame)
    detections = replace(detections, poses=found_points(detections.poses))
    reading = choose_for_tool(detections.poses, source.name, source.declared, _LAYOUTS)
    return detections.recording(reading, is_metric=bool((np.abs(detections.poses[..., 2]) > 0).any()))


def read_openpose_frame(content: bytes, name: str) -> Floats | None:
    """(people, joints, 4) with x, y, z and the confidence, or None for nobody. In 2D, z is 0."""
    frame = _with_usual_keys(parse_json(content, name))
    if not isinstance(frame.get("people", False), list | None):
        raise InputError(
            f"{name} is not an OpenPose frame: it has no list `people`. Use --write_json's files."
        )
    people = [_joints(_with_usual_keys(person), name) for person in frame["people"] or []]
    people = [joints for joints in people if joints[:, 3].any()]
    if len({len(joints) for joints in people}) > 1:
        raise InputError(f"{name}: its people have different numbers of joints. Export it again.")
    return np.array(people) if people else None


def _with_usual_keys(entries: Any) -> dict[str, Any]:
    if not isinstance(entries, dict):
        return {}
    return {snake_case(key).replace("keypoints2", "keypoints_2"): value for key, value in entries.items()}


def _joints(person: dict[str, Any], name: str) -> np.ndarray:
    if not any(key in person for key, _ in _KEYPOINTS):
        raise InputError(f"{name}: a person has no `pose_keypoints_2d`. Use --write_json's files.")
    key, width = next(((key, width) for key, width in _KEYPOINTS if person.get(key)), _KEYPOINTS[1])
    try:
        values = np.array(person.get(key) or [], dtype=np.float64).reshape(-1, width)
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{name}: `{key}` is not a list of {width} numbers a joint. Export it again."
        ) from None
    joints = np.zeros((len(values), 4))
    joints[:, : width - 1], joints[:, 3] = values[:, :-1], values[:, -1]
    return joints


def found_points(fields: Floats) -> Floats:
    """A joint that OpenPose did not find has the confidence 0."""
    points = as_points(fields[..., :3])
    points[fields[..., 3] <= 0] = np.nan
    return points
