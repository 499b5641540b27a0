"""DeepLabCut's CSV: header rows of scorer, perhaps individuals, bodyparts and coords, then a row a frame."""

from dataclasses import replace

import numpy as np

from fedgraph.data.formats.common.columns import read_joint_columns, stacked_header
from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import place_images
from fedgraph.data.formats.common.named_joints import match_names
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.common.tables import table_under
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "DeepLabCut"

# The "individual" of the points that belong to nobody, such as the corners of the room.
_NOBODY = "single"


def recognises(source: Source) -> bool:
    return "bodyparts" in source.opening and _find_header(source) is not None


def read(source: Source) -> Recording:
    found, name = _find_header(source), source.name
    assert found is not None
    separator, rows = found
    header = stacked_header(rows["bodyparts"], rows["coords"])
    table = table_under(header, source.text, separator, name)
    if not table.rows:
        raise InputError(f"{name} has a header and no frames. Export it again.")
    first = next(column for column, cell in enumerate(rows["coords"].cells) if cell.lower() == "x")
    owners = (rows["individuals"].cells if "individuals" in rows else []) + [""] * len(table.header)
    owners = owners[: len(table.header)]
    people = []
    for owner in dict.fromkeys(owner for owner in owners[first:] if owner != _NOBODY):
        own = [heading if other == owner else "" for heading, other in zip(table.header, owners, strict=True)]
        people.append(read_joint_columns(replace(table, header=own), name))
    if not people or any(joints != people[0][0] for joints, _ in people):
        raise InputError(f"{name}: its individuals do not all have the same bodyparts. Export it again.")

    # Predictions start with the frame's number, and labelled data with its image.
    images = [row.cells[first - 1].removesuffix(".0").removesuffix(",0") for row in table.rows]
    frames, positions = place_images(images, name)
    poses = np.concatenate([poses for _, poses in people])
    up = None if (np.abs(poses[..., 2]) > 0).any() else "-y"
    reading = match_names(people[0][0], poses, name, source.declared, up)
    detections = Detections(name, poses, frames, np.tile(positions, len(people)))
    return (detections.without_repeats() if len(people) == 1 else detections).recording(reading)


def _find_header(source: Source) -> tuple[str, dict[str, Row]] | None:
    """The separator, and the header's rows by their first cell."""
    for separator, top in source.top_rows():
        rows = {row.cells[0].lower(): row for row in reversed(top)}
        if {"bodyparts", "coords"} <= rows.keys() and "x" in map(str.lower, rows["coords"].cells):
            return separator, rows
    return None
