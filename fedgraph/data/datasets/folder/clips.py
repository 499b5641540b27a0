"""Reading the clips that a manifest lists, and bringing them onto one layout."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import IO

import numpy as np

from fedgraph.console import progress_bar
from fedgraph.data.arrays import Floats
from fedgraph.data.checks.bodies import Bodies, check_sites, evenly_spaced
from fedgraph.data.datasets.folder.cells import Time
from fedgraph.data.datasets.folder.pickles import Pickles
from fedgraph.data.datasets.folder.rows import Listed
from fedgraph.data.formats.common.files import Finder, fold
from fedgraph.data.formats.common.layout_choice import LayoutError
from fedgraph.data.formats.detection import read_files
from fedgraph.data.notices import Notice
from fedgraph.data.partition.clients import natural_order
from fedgraph.data.recording import Recording
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.data.store.writer import check_clip_size
from fedgraph.data.transforms.joint_matching import convert_clip, missing_joints, shared_layout
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.skeleton import Layout

# How many clips are measured, to compare the bodies of each site, or else of each subject.
_MEASURED = {"site": 48, "subject": 6}


@dataclass(frozen=True)
class _Read:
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


class _Reader:
    """Reads recordings, and writes the clips that rows cut from them to a temporary file."""

    def __init__(
        self, manifest: str, declared: Layout | None, finder: Finder, pickles: Pickles, scratch: IO[bytes]
    ) -> None:
        self._manifest, self._declared, self._finder, self._pickles = manifest, declared, finder, pickles
        self._scratch = scratch
        self.reads: list[_Read] = []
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
            self.reads.append(_Read(in_frames, offset, recording.layout, is_flat, len(dropped), not kept))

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


def read_clips(
    listed: list[Listed], manifest: str, declared: Layout | None, finder: Finder, notices: list[Notice]
) -> Contents:
    """Every listed clip, in order of path, so that the order of the rows changes nothing."""
    with ExitStack() as on_failure, ExitStack() as cleanup, progress_bar() as progress:
        scratch = on_failure.enter_context(tempfile.TemporaryFile(dir=cache_dir("stores")))
        pickles = Pickles(listed, finder, cleanup)
        listed = sorted((pickles.labelled(row, manifest) for row in listed), key=_order)
        reader = _Reader(manifest, declared, finder, pickles, scratch)
        for _, rows in groupby(progress.track(listed, description="Reading clips"), _reading_key):
            reader.add(list(rows))
        reads = reader.reads
        if not reads:
            row, reason = reader.failures[0]
            raise InputError(
                f"None of the {len(listed)} clips in {manifest} can be used. "
                f"The first is {row.source}: {reason}"
            )
        layout = _training_layout(reads, declared)
        if layout.up.endswith("z") and any(read.is_flat for read in reads):
            layout = replace(layout, up="y")  # dropping z must drop the depth, not the height
        found = [*notices, *pickles.unlisted(), *_with_sites_compared(reader.notices, reads, scratch, layout)]
        found += [Notice("reduced", text) for text in _reductions(reads, layout)]
        on_failure.pop_all()  # From here on, `_items` closes the temporary file.

    names = {row.entry.label for row in listed} - {""}
    classes = sorted(names, key=lambda label: natural_order(fold(label)))
    labels = {label: index for index, label in enumerate(classes)}
    skipped = [Skipped(row.source, reason, labels.get(row.entry.label)) for row, reason in reader.failures]
    items = _items(reads, scratch, layout, labels, [*skipped, *found])
    return Contents(layout, classes, items, list(dict.fromkeys(read.layout for read in reads)))


def _reading_key(row: Listed) -> tuple[str, str, str]:
    return row.recording, row.entry.layout, repr(row.entry.options)


def _order(row: Listed) -> tuple[tuple[str, str, str], list[float]]:
    limits = (row.entry.start, row.entry.end)
    return _reading_key(row), [each.seconds if isinstance(each, Time) else each or 0 for each in limits]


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


def _with_sites_compared(
    notices: list[Notice], reads: list[_Read], scratch: IO[bytes], layout: Layout
) -> list[Notice]:
    """The recordings' warnings, after those about whole sites. Without sites, subjects are compared."""
    noun = "site" if reads[0].listed.entry.site else "subject"
    groups = defaultdict(list)
    for read in reads:
        groups[getattr(read.listed.entry, noun)].append(read)
    bodies = {}
    for name, group in groups.items() if len(groups) > 1 else ():
        sample = (read.load(scratch, layout) for read in evenly_spaced(group, _MEASURED[noun]))
        if measured := Bodies.measure(sample, layout):
            bodies[name] = measured
    ups = {name: group[0].listed.entry.options.up or group[0].layout.up for name, group in groups.items()}
    odd = list(check_sites(bodies, ups, noun))
    # The warning about a site stands for those of the same kind about its recordings.
    covered = {(notice.kind, read.listed.recording) for name, notice in odd for read in groups[name]}
    own = [notice for notice in dict.fromkeys(notices) if (notice.kind, notice.path) not in covered]
    return [*(notice for _, notice in odd), *own]


def _training_layout(reads: list[_Read], declared: Layout | None) -> Layout:
    """The joints that all clips share. A --layout that describes no file chooses among them."""
    layouts = {read.layout: read.listed.source for read in reads}
    if declared is None or any(not missing_joints(declared, layout) for layout in layouts):
        return shared_layout(list(layouts))
    for layout, source in layouts.items():
        if missing := missing_joints(layout, declared):
            raise InputError(
                f"{source} is in layout '{layout.name}', which has no {', '.join(missing[:5])} of "
                f"--layout {declared.name}. Leave --layout out, or list only joints that every clip has."
            )
    return declared


def _items(
    reads: list[_Read], scratch: IO[bytes], layout: Layout, labels: dict[str, int], others: list[Item]
) -> Iterator[Item]:
    recordings: dict[str, str] = {}
    with scratch:
        for read in reads:
            entry = read.listed.entry
            # Numbered, so that the store's fingerprint does not depend on where the folder lies.
            recording = recordings.setdefault(read.listed.recording, str(len(recordings)))
            tags = {"split": entry.split, "recording": recording, "dimensions": "2" if read.is_flat else "3"}
            tags |= {"part": read.listed.part, "dropped_tracks": str(read.dropped_tracks)}
            # `data show` reads the recording again to draw the dropped tracks.
            options = {key: value for key, value in asdict(entry.options).items() if value and key != "fps"}
            if read.dropped_tracks and options:
                tags["options"] = json.dumps(options)
            clip = read.load(scratch, layout)
            yield ClipRecord(clip, labels[entry.label], read.listed.source, entry.subject, entry.site, tags)
    yield from others


def _reductions(reads: list[_Read], layout: Layout) -> Iterator[str]:
    """Warnings of the joints and the depth that are dropped so that all clips fit one model."""
    if larger := sorted({read.layout.name for read in reads if read.layout.num_joints > layout.num_joints}):
        yield (
            f"Clips in {' and '.join(larger)} are reduced to the {layout.num_joints} shared joints: "
            f"{', '.join(layout.joints)}."
        )
    flat = sum(read.is_flat for read in reads)
    if 0 < flat < sum(not read.is_empty for read in reads):
        yield f"{flat} of the {len(reads)} clips are 2D, so by default the depth of the others is dropped."
