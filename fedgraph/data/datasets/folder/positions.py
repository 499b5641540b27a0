"""Turns a row's `start` and `end` into frame numbers of its recording."""

from collections.abc import Iterable, Iterator

from fedgraph.data.datasets.folder.cells import Time
from fedgraph.data.datasets.folder.manifest import Entry
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

# A video player rounds a recording's length up to a whole second.
_ROUNDING_SECONDS = 1


def frame_numbers(entry: Entry, recording: Recording) -> tuple[int | None, int | None]:
    """The row's start and end. A time counts from the recording's first frame."""
    start, end = (_frame(each, recording) for each in (entry.start, entry.end))
    return start, end


def check_first_frame(entries: Iterable[Entry], recording: Recording) -> Iterator[Notice]:
    """A warning if times that were read off a video would be shifted. Some tools skip its empty start."""
    first, fps = recording.frames.start, recording.fps
    has_times = any(isinstance(each, Time) for entry in entries for each in (entry.start, entry.end))
    if has_times and fps and first >= max(fps / 2, 2):
        message = (
            f"{recording.name} begins at frame {first}, and its rows' times count from there. If they are "
            f"those of a video that begins at frame 0, subtract {first / fps:.1f} s, or write frame numbers."
        )
        yield Notice("first_frame", message, recording.name)


def _frame(position: int | Time | None, recording: Recording) -> int | None:
    if not isinstance(position, Time):
        return position
    if recording.fps is None:
        raise InputError(
            f"start or end is a time, but {recording.name} does not give its frame rate. "
            "Add an fps column, or write frame numbers."
        )
    frames = recording.frames
    count = len(frames) * frames.step
    length = count / recording.fps
    if position.seconds > length + _ROUNDING_SECONDS:
        remedy = "Correct the time or the frame rate."
        if position.seconds / 60 <= length + _ROUNDING_SECONDS and position.seconds % 60 == 0:
            meant = position.seconds / 60
            remedy = f"A spreadsheet reads minutes and seconds as hours and minutes. If so, write {meant:g}s."
        raise InputError(
            f"{recording.name} lasts {length:.1f} s at {recording.fps:g} frames a second, but the row has a "
            f"time of {position.seconds:g} s. {remedy}"
        )
    return frames.start + min(round(position.seconds * recording.fps), count)
