"""AlphaPose's JSON: a list of `{image_id, keypoints}`, or with `--format`, the people of each image."""

from typing import Any

from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import place_images
from fedgraph.data.formats.common.layout_choice import choose_for_tool
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.source import Source, entries, first_entry
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "AlphaPose"

# Under `--format open` and `--format cmu`: the key of an image's people, and that of a person's joints.
_BY_IMAGE = {"people": "pose_keypoints_2d", "bodies": "joints"}


def recognises(source: Source) -> bool:
    return source.is_one_file and {"image_id", "keypoints"} <= first_entry(_listed(source)).keys()


def read(source: Source) -> Recording:
    name = source.name
    people = entries(_listed(source), name)
    values = as_numbers([person.get("keypoints") for person in people], name).reshape(len(people), -1)
    if not values.size or values.shape[1] % 3:
        raise InputError(f"{name}: `keypoints` is not x, y and a confidence for each joint. Export it again.")
    fields = values.reshape(len(people), -1, 3)
    poses = as_points(fields[..., :2], fields[..., 2])
    frames, positions = place_images([str(person.get("image_id")) for person in people], name)
    reading = choose_for_tool(poses, name, source.declared, ["coco17", "h36m17", "halpe26", "coco18"])
    return Detections(name, poses, frames, positions).recording(reading)


def _listed(source: Source) -> Any:
    """The content in the default form, with an entry for each person in each image."""
    if not isinstance(source.json, dict):
        return source.json
    return [
        {"image_id": image, "keypoints": person[joints]}
        for image, content in source.json.items()
        for people, joints in _BY_IMAGE.items()
        if isinstance(content, dict) and joints in first_entry(content.get(people))
        for person in entries(content[people], source.name)
        if joints in person
    ]
