"""Azure Kinect's JSON: `{joint_names, frames: [{timestamp_usec, bodies: [{joint_positions}]}]}`, y down."""

from dataclasses import replace
from typing import Any

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import frame_rate, place_frames
from fedgraph.data.formats.common.layout_choice import choose_for_tool
from fedgraph.data.formats.common.named_joints import match_names
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.source import Source, entries, first_entry
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "Azure Kinect"


def recognises(source: Source) -> bool:
    if not source.is_one_file or not isinstance(source.json, dict):
        return False
    return bool({"bodies", "num_bodies"} & first_entry(source.json.get("frames")).keys())


def read(source: Source) -> Recording:
    name = source.name
    listed = entries(source.json["frames"], name)
    numbers = as_numbers([frame.get("frame_id", at) for at, frame in enumerate(listed)], name, float)
    frames, positions = place_frames(numbers, name)
    detections = Detections.of_frames(name, [_people(frame, name) for frame in listed], frames, positions)
    times = as_numbers([frame.get("timestamp_usec") for frame in listed], name, float)
    detections = replace(detections, fps=frame_rate(frames, positions, times.ravel(), 1e6))

    poses, joints = detections.poses, source.json.get("joint_names")
    if not isinstance(joints, list):
        reading = choose_for_tool(poses, name, source.declared, ["azure32"])
    elif len(joints) == poses.shape[1]:
        reading = match_names([str(joint) for joint in joints], poses, name, source.declared, "-y")
    else:
        raise InputError(
            f"{name} names {len(joints)} joints, but its bodies have {poses.shape[1]}. Export it again."
        )
    return detections.recording(reading, is_metric=True)


def _people(frame: dict[str, Any], name: str) -> Floats | None:
    bodies = entries(frame.get("bodies") or [], name)
    if not bodies:
        return None
    points = as_numbers([body.get("joint_positions") for body in bodies], name)
    if points.ndim != 3 or points.shape[2] != 3:
        raise InputError(f"{name}: `joint_positions` is not x, y and z for each joint. Export it again.")
    return as_points(points)
