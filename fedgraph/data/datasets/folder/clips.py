"""Reading the clips that a manifest lists, and bringing them onto one layout."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO

import numpy as np

from fedgraph.console import progress_bar
from fedgraph.data.datasets.folder.manifest import Entry
from fedgraph.data.formats.common.files import Finder, Place, fold
from fedgraph.data.formats.common.layout_choice import LayoutError
from fedgraph.data.formats.detection import read_files
from fedgraph.data.notices import Notice
from fedgraph.data.partition.clients import natural_order
from fedgraph.data.recording import Recording
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.data.transforms.joint_matching import convert_clip, missing_joints, shared_layout
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.skeleton import Layout


@dataclass(frozen=True)
class Listed:
    """A manifest's row, where its path leads (None if nowhere), and the layout that the row names."""

    entry: Entry
    place: Place | None
    layout: Layout | None

    @property
    def part(self) -> str:
        """`#start-end` for a part of a recording, and nothing for a whole one."""
        start, end = self.entry.start, self.entry.end
        return "" if start is None and end is None else f"#{start or 0}-{end or ''}"

    @property
    def source(self) -> str:
        return f"{self.place or self.entry.path}{self.part}"


@dataclass(frozen=True)
class _Read:
    """A clip in the temporary file. The shared layout is known only once all have been read."""

    listed: Listed
    layout: Layout
    is_flat: bool
    dropped_tracks: int
    is_empty: bool


def read_clips(listed: list[Listed], manifest: str, declared: Layout | None, finder: Finder) -> Contents:
    """Every listed clip, in order of path, so that the order of the rows changes nothing."""
    classes = sorted({clip.entry.label for clip in listed}, key=lambda label: natural_order(fold(label)))
    labels = {label: index for index, label in enumerate(classes)}
    listed = sorted(
        listed, key=lambda clip: (_recording_key(clip), clip.entry.start or 0, clip.entry.end or 0)
    )
    scratch = tempfile.TemporaryFile(dir=cache_dir("stores"))  # noqa: SIM115 (`_items` closes it)
    reads: list[_Read] = []
    skipped: list[Skipped] = []
    notices: list[Notice] = []
    try:
        with progress_bar() as progress:
            for _, group in groupby(progress.track(listed, description="Reading clips"), _recording_key):
                clips = list(group)
                try:
                    recording = _read(clips[0], manifest, declared, finder)
                except LayoutError as error:
                    raise InputError(f"{manifest}, line {clips[0].entry.line}: {error}") from None
                except InputError as error:
                    skipped += [_skip(clip, error, labels) for clip in clips]
                    continue
                notices += recording.notices
                reads += _write_clips(clips, recording, scratch, manifest)
        if not reads:
            raise InputError(
                f"None of the {len(listed)} clips in {manifest} can be used. "
                f"The first is {skipped[0].path}: {skipped[0].reason}"
            )
        layout = _training_layout(reads, declared)
        if layout.up.endswith("z") and any(read.is_flat for read in reads):
            layout = replace(layout, up="y")  # dropping z must drop the depth, not the height
    except BaseException:
        scratch.close()
        raise
    found = [*dict.fromkeys(notices), *(Notice("reduced", text) for text in _reductions(reads, layout))]
    items = _items(reads, scratch, layout, labels, [*skipped, *found])
    return Contents(layout, classes, items, list(dict.fromkeys(read.layout for read in reads)))


def _recording_key(clip: Listed) -> tuple[str, str]:
    return str(clip.place or clip.entry.path), clip.entry.layout


def _read(clip: Listed, manifest: str, declared: Layout | None, finder: Finder) -> Recording:
    files = finder.files(clip.place) if clip.place else []
    if not files:
        raise InputError(f"no such file, or an empty folder. Correct line {clip.entry.line} of {manifest}.")
    stated = clip.layout or declared
    recording = read_files(files, str(clip.place), [stated] if stated else [])
    if clip.layout and missing_joints(clip.layout, recording.layout):
        raise LayoutError(
            f"{recording.name} is in layout '{recording.layout.name}', but the row says "
            f"'{clip.layout.name}'. Correct the layout column, or leave it empty."
        )
    return recording


def _skip(clip: Listed, error: InputError, labels: dict[str, int]) -> Skipped:
    reason = str(error).removeprefix(str(clip.place)).removeprefix(":").removeprefix(",").strip()
    named = f"it {reason}" if str(error).startswith(f"{clip.place} ") else reason
    return Skipped(clip.source, named, labels[clip.entry.label])


def _write_clips(
    clips: list[Listed], recording: Recording, scratch: IO[bytes], manifest: str
) -> Iterator[_Read]:
    is_flat = recording.is_flat and bool(recording.tracks)
    for clip in clips:
        try:
            span = recording.span(clip.entry.start, clip.entry.end)
        except InputError as error:
            raise InputError(f"{manifest}, line {clip.entry.line}: {error}") from None
        coordinates = recording.clip(span)
        np.save(scratch, coordinates)
        yield _Read(clip, recording.layout, is_flat, len(recording.people(span)[1]), not len(coordinates))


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
    recordings: dict[Place | None, str] = {}
    with scratch:
        scratch.seek(0)
        for read in reads:
            entry = read.listed.entry
            # Numbered, so that the store's fingerprint does not depend on where the folder lies.
            recording = recordings.setdefault(read.listed.place, str(len(recordings)))
            tags = {"split": entry.split, "recording": recording, "dimensions": "2" if read.is_flat else "3"}
            tags |= {"part": read.listed.part, "dropped_tracks": str(read.dropped_tracks)}
            clip = convert_clip(np.load(scratch), read.layout, layout)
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
