"""MMPose's JSON: `[{frame_id, instances}]`, that list as `instance_info`, or a file of instances a frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import Detections, read_frame_files
from fedgraph.data.formats.common.frame_numbers import place_frames
from fedgraph.data.formats.common.layout_choice import Reading, choose_for_tool, is_shipped
from fedgraph.data.formats.common.named_joints import match_names
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.source import Source, entries, first_entry, parse_json
from fedgraph.data.formats.common.third_number import without_pixel_confidence
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "MMPose"

_DATASETS = {
    "coco": "coco17",
    "coco_wholebody": "coco17",
    "h36m": "h36m17",
    "halpe": "halpe26",
    "halpe26": "halpe26",
}


def recognises(source: Source) -> bool:
    content = _frames(source.json)
    return "keypoint_scores" in first_entry(content) or (
        source.is_one_file and "instances" in first_entry(content)
    )


def read(source: Source) -> Recording:
    name, content = source.name, _frames(source.json)
    if "instances" in first_entry(content):
        listed = entries(content, name)
        numbers = as_numbers([frame.get("frame_id", at) for at, frame in enumerate(listed)], name, float)
        people = [_people(frame.get("instances"), name) for frame in listed]
        detections = Detections.of_frames(name, people, *place_frames(numbers, name))
    else:
        detections = read_frame_files(
            source, lambda text, path: _people(_frames(parse_json(text, path)), path)
        )
    poses, doubts = without_pixel_confidence(detections.poses, name)
    detections = replace(detections, poses=poses, notices=[*detections.notices, *doubts])
    is_3d = bool((np.abs(detections.poses[..., 2]) > 0).any())
    reading = _choose(source, detections.poses, is_3d)
    if is_shipped(reading.layout):
        reading = reading.with_up("z" if is_3d else "-y")
    return detections.recording(reading, is_metric=is_3d)


def _frames(content: Any) -> Any:
    # A script that collects the inferencer's `predictions` has a bare list of instances for each frame.
    is_nested = isinstance(content, list) and all(isinstance(frame, list) for frame in content)
    if is_nested and "keypoint_scores" in first_entry(next(filter(None, content), None)):
        return [{"instances": frame} for frame in content]
    return content.get("instance_info") if isinstance(content, dict) else content


def _choose(source: Source, poses: Floats, is_3d: bool) -> Reading:
    meta = source.json.get("meta_info") if isinstance(source.json, dict) else None
    meta = meta if isinstance(meta, dict) else {}
    stated, names = _DATASETS.get(str(meta.get("dataset_name"))), meta.get("keypoint_id2name")
    if stated is None and isinstance(names, dict) and len(names) == poses.shape[1]:
        in_order = [str(names.get(str(point))) for point in range(len(names))]
        return match_names(in_order, poses, source.name, source.declared, "z" if is_3d else "-y")
    usual = stated or ("h36m17" if is_3d else "coco17")
    return choose_for_tool(poses, source.name, source.declared, [usual, "coco17", "h36m17", "halpe26"])


def _people(instances: Any, name: str) -> Floats | None:
    people: list[Floats] = []
    for instance in entries(instances or [], name):
        points = np.squeeze(as_numbers(instance.get("keypoints", []), name))
        scores = as_numbers(instance.get("keypoint_scores", []), name).ravel()
        if points.ndim != 2 or points.shape[1] not in (2, 3) or (people and len(points) != len(people[0])):
            raise InputError(
                f"{name}: `keypoints` has shape {points.shape}, not (joints, 2 or 3). Export it again."
            )
        # A 3D pose can have its pelvis at the origin.
        people.append(
            as_points(points, scores if len(scores) == len(points) else None, keep_zeros=points.shape[1] == 3)
        )
    return np.array(people) if people else None
