"""Brings the clips of a manifest onto one layout, and compares its sites."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import groupby
from typing import IO

from fedgraph.console import progress_bar
from fedgraph.data.checks.bodies import Bodies, check_sites, evenly_spaced
from fedgraph.data.datasets.folder.background import require_one_reading
from fedgraph.data.datasets.folder.cells import Time
from fedgraph.data.datasets.folder.pickles import Pickles
from fedgraph.data.datasets.folder.reader import ReadClip, RowReader
from fedgraph.data.datasets.folder.rows import Listed
from fedgraph.data.formats.common.files import Finder, fold
from fedgraph.data.notices import Notice
from fedgraph.data.partition.clients import natural_order
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.data.transforms.joint_matching import missing_joints, shared_layout
from fedgraph.data.uncut import ASSUMED_FPS, BACKGROUND
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.skeleton import Layout
from fedgraph.text import first_few

# How many clips are measured, to compare the bodies of each site, or else of each subject.
_MEASURED = {"site": 48, "subject": 6}


def read_clips(
    listed: list[Listed],
    manifest: str,
    declared: Layout | None,
    finder: Finder,
    notices: list[Notice],
    with_background: bool,
) -> Contents:
    """Every listed clip, in order of path, so that the order of the rows changes nothing."""
    with ExitStack() as on_failure, ExitStack() as cleanup, progress_bar() as progress:
        scratch = on_failure.enter_context(tempfile.TemporaryFile(dir=cache_dir("stores")))
        pickles = Pickles(listed, finder, cleanup)
        listed = sorted((pickles.labelled(row, manifest) for row in listed), key=_order)
        names, background = {row.entry.label for row in listed} - {""}, None
        if with_background:
            require_one_reading(listed, manifest)
            background = next((name for name in names if fold(name) == BACKGROUND), BACKGROUND)
        reader = RowReader(manifest, declared, finder, pickles, scratch, background)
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
        found += _background_notices(reader, background, manifest) if background else []
        on_failure.pop_all()  # From here on, `_items` closes the temporary file.

    names |= {read.listed.entry.label for read in reads}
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


def _background_notices(reader: RowReader, background: str, manifest: str) -> Iterator[Notice]:
    if all(read.listed.entry.label != background for read in reader.reads):
        message = (
            f"The rows of {manifest} leave no frame unlabelled, so there is no background to learn. "
            "List uncut recordings, with a start and an end for each activity."
        )
        yield Notice("no_background", message, manifest)
    if names := reader.without_rate:
        message = (
            f"{len(names)} recording(s) do not give their frame rate, and are taken to have {ASSUMED_FPS:g} "
            f"frames a second ({first_few(names, 2)}). Add an fps column to {manifest}."
        )
        yield Notice("frame_rate", message, names[0])


def _with_sites_compared(
    notices: list[Notice], reads: list[ReadClip], scratch: IO[bytes], layout: Layout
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


def _training_layout(reads: list[ReadClip], declared: Layout | None) -> Layout:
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
    reads: list[ReadClip], scratch: IO[bytes], layout: Layout, labels: dict[str, int], others: list[Item]
) -> Iterator[Item]:
    recordings: dict[str, str] = {}
    with scratch:
        for read in reads:
            entry = read.listed.entry
            # Numbered, so that the store's fingerprint does not depend on where the folder lies.
            recording = recordings.setdefault(read.listed.recording, str(len(recordings)))
            tags = {"split": entry.split, "recording": recording, "dimensions": "2" if read.is_flat else "3"}
            tags |= {"part": read.listed.part, "dropped_tracks": str(read.dropped_tracks), **read.place}
            # `data show` reads the recording again to draw the dropped tracks.
            options = {key: value for key, value in asdict(entry.options).items() if value and key != "fps"}
            if read.dropped_tracks and options:
                tags["options"] = json.dumps(options)
            clip = read.load(scratch, layout)
            yield ClipRecord(clip, labels[entry.label], read.listed.source, entry.subject, entry.site, tags)
    yield from others


def _reductions(reads: list[ReadClip], layout: Layout) -> Iterator[str]:
    """Warnings of the joints and the depth that are dropped so that all clips fit one model."""
    if larger := sorted({read.layout.name for read in reads if read.layout.num_joints > layout.num_joints}):
        yield (
            f"Clips in {' and '.join(larger)} are reduced to the {layout.num_joints} shared joints: "
            f"{', '.join(layout.joints)}."
        )
    flat = sum(read.is_flat for read in reads)
    if 0 < flat < sum(not read.is_empty for read in reads):
        yield f"{flat} of the {len(reads)} clips are 2D, so by default the depth of the others is dropped."
