"""AlphaPose's JSON: one list of `{image_id, keypoints: [x, y, c, ...]}`, with an entry a person and image."""

from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import place_images
from fedgraph.data.formats.common.layout_choice import choose_for_tool
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.source import Source, entries, first_entry
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "AlphaPose"


def recognises(source: Source) -> bool:
    return source.is_one_file and {"image_id", "keypoints"} <= first_entry(source.json).keys()


def read(source: Source) -> Recording:
    name = source.name
    people = entries(source.json, name)
    values = as_numbers([person.get("keypoints") for person in people], name).reshape(len(people), -1)
    if not values.size or values.shape[1] % 3:
        raise InputError(f"{name}: `keypoints` is not x, y and a confidence for each joint. Export it again.")
    fields = values.reshape(len(people), -1, 3)
    poses = as_points(fields[..., :2], fields[..., 2])
    frames, positions = place_images([str(person.get("image_id")) for person in people], name)
    reading = choose_for_tool(poses, name, source.declared, ["coco17", "h36m17", "halpe26", "coco18"])
    return Detections(name, poses, frames, positions).recording(reading)
