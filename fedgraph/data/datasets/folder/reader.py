"""Reads the recordings that a manifest lists, and cuts the clips from them."""

from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.datasets.folder.background import overlaps, pieces
from fedgraph.data.datasets.folder.pickles import Pickles
from fedgraph.data.datasets.folder.positions import check_first_frame, frame_numbers
from fedgraph.data.datasets.folder.rows import Listed
from fedgraph.data.formats.common.files import Finder
from fedgraph.data.formats.common.layout_choice import LayoutError
from fedgraph.data.formats.detection import read_files
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.data.store.writer import check_clip_size
from fedgraph.data.transforms.joint_matching import convert_clip, missing_joints
from fedgraph.data.transforms.windows import frames_seen
from fedgraph.data.uncut import stored_rate, uncut_clip
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout


@dataclass(frozen=True)
class ReadClip:
    """A clip in the temporary file. The shared layout is known only once all have been read.

    Attributes:
        place: Under `data.background`, the tags that `TrainingWindows` reads.
    """

    listed: Listed
    offset: int
    layout: Layout
    is_flat: bool
    dropped_tracks: int
    is_empty: bool
    place: dict[str, str] = field(default_factory=dict)

    def load(self, scratch: IO[bytes], layout: Layout) -> Floats:
        scratch.seek(self.offset)
        return convert_clip(np.load(scratch), self.layout, layout)


class RowReader:
    """Reads recordings, and writes the clips that rows cut from them to a temporary file.

    Args:
        background: The label of what lies between a recording's rows, if that is to be kept.
    """

    def __init__(
        self,
        manifest: str,
        declared: Layout | None,
        finder: Finder,
        pickles: Pickles,
        scratch: IO[bytes],
        background: str | None,
    ) -> None:
        self._manifest, self._declared, self._finder, self._pickles = manifest, declared, finder, pickles
        self._scratch, self._background = scratch, background
        self._timelines: dict[tuple[object, ...], str] = {}
        self.without_rate: list[str] = []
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
        self.notices += [*recording.notices, *check_first_frame((row.entry for row in rows), recording)]
        try:
            ranges = []
            for row in rows:
                start, end = frame_numbers(row.entry, recording)
                ranges.append((_in_frames(row, start, end), recording.span(start, end)))
        except InputError as error:
            raise self._at_line(row, error) from None
        if self._background is None:
            self._add_ranges(recording, ranges)
        else:
            self._add_whole(recording, ranges, self._background)

    def _add_ranges(self, recording: Recording, ranges: list[tuple[Listed, range]]) -> None:
        is_flat = recording.is_flat and bool(recording.tracks)
        for row, span in ranges:
            kept, dropped = recording.people(span)
            try:
                check_clip_size(len(kept), len(span))
                clip = recording.clip(span)
            except InputError as error:
                self.failures.append((row, _reason(row, error)))
                continue
            self.reads.append(
                ReadClip(row, self._save(clip), recording.layout, is_flat, len(dropped), not kept)
            )

    def _add_whole(self, recording: Recording, ranges: list[tuple[Listed, range]], background: str) -> None:
        clip, rate, is_flat = uncut_clip(recording), stored_rate(recording), recording.is_flat
        seen = frames_seen(clip)
        empty = [row for row, span in ranges if not seen[span.start : span.stop].any()]
        self.failures += [(row, "no frame has a person in it") for row in empty]
        self.notices += overlaps(ranges, rate, self._manifest)
        self.without_rate += [] if recording.fps else [recording.name]
        for row, span, is_background in pieces(ranges, seen, rate):
            entry, numbers = row.entry, recording.frames[span.start : span.stop]
            # A window may reach into a neighbour only if both are sure to be on one side of the split.
            owner = (row.recording, entry.options.person, entry.subject, entry.site, entry.split)
            timeline = self._timelines.setdefault(owner, str(len(self._timelines)))
            place = {"timeline": timeline, "offset": str(span.start), "rate": repr(float(rate))}
            row = replace(row, entry=replace(entry, label=background if is_background else entry.label))
            offset = self._save(clip[:, span.start : span.stop])
            listed = _in_frames(row, numbers.start, numbers.stop)
            self.reads.append(ReadClip(listed, offset, recording.layout, is_flat, 0, False, place))

    def _save(self, clip: Floats) -> int:
        offset = self._scratch.tell()
        np.save(self._scratch, clip)
        return offset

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


def _in_frames(row: Listed, start: int | None, end: int | None) -> Listed:
    return replace(row, entry=replace(row.entry, start=start, end=end))


def _reason(row: Listed, error: InputError) -> str:
    reason = str(error).removeprefix(row.recording).removeprefix(":").removeprefix(",").strip()
    return f"it {reason}" if str(error).startswith(f"{row.recording} ") else reason
