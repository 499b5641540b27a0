"""OpenSim's marker table, as OpenCap and Pose2Sim write it: settings, the markers' names, then the frames."""

from itertools import pairwise

from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.frame_numbers import as_rate, frame_rate, place_frames
from fedgraph.data.formats.common.layout_choice import upright
from fedgraph.data.formats.common.named_joints import match_names
from fedgraph.data.formats.common.number_rows import broken_lines
from fedgraph.data.formats.common.numbers import parse_numbers
from fedgraph.data.formats.common.points import as_points
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.common.tables import rows_from, without_empty_end
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.text import snake_case

NAME = "TRC"


def recognises(source: Source) -> bool:
    return "pathfiletype" in source.opening or ("datarate" in source.opening and "frame#" in source.opening)


def read(source: Source) -> Recording:
    name = source.name
    separator, top, at = _find_names(source)
    markers = [snake_case(cell) for cell in top[at].cells[2:] if cell]
    width = 2 + 3 * len(markers)
    rows = rows_from(top[at], source.text, separator, name)[1:]
    rows_of_frames = [row for row in rows if row.cells[0][:1].isdigit()]
    if not markers or not rows_of_frames:
        raise InputError(f"{name} has a header and no frames. Export it again.")
    whole, broken = [], []
    for row in rows_of_frames:
        cells = without_empty_end(row.cells)
        # A marker that was lost leaves empty cells, which writers drop at the end of a line.
        if len(cells) > width or (len(cells) - 2) % 3 or (separator == " " and len(cells) < width):
            broken.append(str(row.line))
        else:
            whole.append(row.with_cells(cells + [""] * (width - len(cells))))
    if len(whole) <= len(broken):
        raise InputError(
            f"{name}, line {broken[0]}: not a frame, a time, and x, y and z for each of the {len(markers)} "
            f"markers on line {top[at].line}. Export it again."
        )
    values = parse_numbers(whole, name)
    poses = as_points(values[:, 2:].reshape(len(values), -1, 3))
    frames, positions = place_frames(values[:, 0], name)
    fps = _stated_rate(top[:at]) or frame_rate(frames, positions, values[:, 1], 1)
    notices = [broken_lines(name, broken, width)] if broken else []
    # OpenSim has y up, but a laboratory's own export often has z.
    reading = upright(match_names(markers, poses, name, source.declared, "y"), poses)
    detections = Detections(name, poses, frames, positions, notices, fps)
    return detections.without_repeats().recording(reading, is_metric=True)


def _find_names(source: Source) -> tuple[str, list[Row], int]:
    """The separator, the rows at the top, and which of them names the markers."""
    for separator, rows in source.top_rows():
        for at, row in enumerate(rows):
            if snake_case(row.cells[0]) == "frame" and len(row.cells) > 2:
                return separator, rows, at
    raise InputError(f"{source.name} is a TRC file without a row that starts with Frame#. Export it again.")


def _stated_rate(rows: list[Row]) -> float | None:
    below = (values for keys, values in pairwise(rows) if keys.cells[0].lower() == "datarate")
    return next((as_rate(values.cells[0]) for values in below), None)
