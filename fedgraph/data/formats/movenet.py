"""MoveNet tables without a header: an image's name, then x, y and perhaps a score for COCO's 17 joints."""

import re

from fedgraph.data.body.measurements import steady_up
from fedgraph.data.formats.common.column_groups import group_columns
from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.finishing import SWAP_X_AND_Y, are_fractions
from fedgraph.data.formats.common.frame_numbers import place_images
from fedgraph.data.formats.common.layout_choice import choose_for_tool, sample_of
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.common.third_number import without_confidence
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording

NAME = "MoveNet"

_IMAGE = re.compile(r"\.(jpe?g|png|bmp|webp|tiff?)$", re.IGNORECASE)


def recognises(source: Source) -> bool:
    rows = source.number_rows
    return rows is not None and not rows.joints and any(map(_IMAGE.search, rows.labels[:1]))


def read(source: Source) -> Recording:
    rows, name = source.number_rows, source.name
    assert rows is not None
    grouping = group_columns(rows.values, name, source.declared, [17])
    reading = choose_for_tool(grouping.poses, name, source.declared, ["coco17", "h36m17"])
    poses = grouping.poses
    doubts: list[Notice] = []
    if grouping.has_bare_third:
        poses, doubts = without_confidence(poses, reading, name)
    # Fractions of a picture get this warning in every format.
    if steady_up(reading.placed(poses), reading.layout) == "-x" and not are_fractions(sample_of(poses)):
        doubts.append(Notice("up_axis", f"{name}: the head points along -x. {SWAP_X_AND_Y}", name))
    frames, positions = place_images(rows.labels, name)
    return Detections(name, poses, frames, positions, [*rows.notices, *doubts]).recording(reading)
