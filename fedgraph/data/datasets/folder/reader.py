"""Reads the recordings that a manifest lists, and cuts the clips from them."""

from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.datasets.folder.cells import Time
from fedgraph.data.datasets.folder.pickles import Pickles
from fedgraph.data.datasets.folder.rows import Listed
from fedgraph.data.formats.common.files import Finder
from fedgraph.data.formats.common.layout_choice import LayoutError
from fedgraph.data.formats.detection import read_files
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.data.store.writer import check_clip_size
from fedgraph.data.transforms.joint_matching import convert_clip, missing_joints
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout


@dataclass(frozen=True)
class ReadClip:
    """A clip in the temporary file. The shared layout is known only once all have been read."""

    listed: Listed
    offset: int
    layout: Layout
    is_flat: bool
    dropped_tracks: int
    is_empty: bool

    def load(self, scratch: IO[bytes], layout: Layout) -> Floats:
        scratch.seek(self.offset)
        return convert_clip(np.load(scratch), self.layout, layout)


class RowReader:
    """Reads recordings, and writes the clips that rows cut from them to a temporary file."""

    def __init__(
        self, manifest: str, declared: Layout | None, finder: Finder, pickles: Pickles, scratch: IO[bytes]
    ) -> None:
        self._manifest, self._declared, self._finder, self._pickles = manifest, declared, finder, pickles
        self._scratch = scratch
        self.reads: list[ReadClip] = []
        self.failures: list[tuple[Listed, str]] = []
        self.notices: list[Notice] = []

    def add(self, rows: list[Listed]) -> None:
        """Read rows that share a recording and the way to read it."""
        try:
            recording = self._recording(rows[0])
        except LayoutError as error:
            raise self._at_line(rows[0], error) from None
        except InputError as error:
            self.failures += [(row, _reason(row, error)) for row in rows]
            return
        self.notices += recording.notices
        is_flat = recording.is_flat and bool(recording.tracks)
        for row in rows:
            try:
                start, end = (_frame(each, recording) for each in (row.entry.start, row.entry.end))
                span = recording.span(start, end)
            except InputError as error:
                raise self._at_line(row, error) from None
            kept, dropped = recording.people(span)
            try:
                check_clip_size(len(kept), len(span))
                clip = recording.clip(span)
            except InputError as error:
                self.failures.append((row, _reason(row, error)))
                continue
            in_frames = replace(row, entry=replace(row.entry, start=start, end=end))
            offset = self._scratch.tell()
            np.save(self._scratch, clip)
            self.reads.append(ReadClip(in_frames, offset, recording.layout, is_flat, len(dropped), not kept))

    def _recording(self, row: Listed) -> Recording:
        files = self._finder.files(row.place) if row.place else []
        if not files:
            raise InputError(
                f"no such file, or an empty folder. Correct line {row.entry.line} of {self._manifest}."
            )
        stated = row.layout or self._declared
        reading = row.recording, [stated] if stated else [], row.entry.options
        recording = self._pickles.entry(row).read(*reading) if row.frame_dir else read_files(files, *reading)
        own = recording.layout
        # A table may hold only some of a layout's joints, under that layout's name.
        if row.layout and own.name != row.layout.name and missing_joints(row.layout, own):
            raise LayoutError(
                f"{recording.name} is in layout '{own.name}', but the row says '{row.layout.name}'. "
                "Correct the layout column, or leave it empty."
            )
        return recording

    def _at_line(self, row: Listed, error: InputError) -> InputError:
        return InputError(f"{self._manifest}, line {row.entry.line}: {error}")


def _frame(position: int | Time | None, recording: Recording) -> int | None:
    """A frame number. A time counts from the recording's first frame."""
    if not isinstance(position, Time):
        return position
    if recording.fps is None:
        raise InputError(
            f"start or end is a time, but {recording.name} does not give its frame rate. "
            "Add an fps column, or write frame numbers."
        )
    return recording.frames[0] + round(position.seconds * recording.fps)


def _reason(row: Listed, error: InputError) -> str:
    reason = str(error).removeprefix(row.recording).removeprefix(":").removeprefix(",").strip()
    return f"it {reason}" if str(error).startswith(f"{row.recording} ") else reason
