"""Writing a clip store, one clip at a time."""

import hashlib
import json
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fedgraph.config.data import MAX_FRAMES, MAX_PERSONS
from fedgraph.data.arrays import Floats
from fedgraph.data.notices import Notice
from fedgraph.data.store.reader import COORDINATES_FILE, FORMAT_VERSION, HEADER_BYTES, INDEX_FILE
from fedgraph.data.store.records import ClipRecord, Contents, Skipped
from fedgraph.errors import InputError
from fedgraph.files import flush_to_disk
from fedgraph.skeleton import Layout

# No sensor reports this, in any unit, and its square still fits a float32.
MAX_COORDINATE = 1e12
_ABSENT_NAMED = 10


def check_clip_size(persons: int, frames: int) -> None:
    """Raise an `InputError` with the reason, if the store would not take such a clip."""
    if frames > MAX_FRAMES or persons > MAX_PERSONS:
        raise InputError(
            f"it has {frames:,} frames and {persons} person(s), over the limit of {MAX_FRAMES:,} frames "
            f"and {MAX_PERSONS} persons"
        )


def clean_clip(coordinates: Floats, layout: Layout) -> Floats:
    """A clip as the store holds it: float32 (persons, frames, joints, 3), with broken joints all NaN.

    Raises:
        InputError: With the reason, if the clip cannot be used.
    """
    if coordinates.ndim != 4 or coordinates.shape[2:] not in ((layout.num_joints, 2), (layout.num_joints, 3)):
        raise InputError(
            f"its shape is {coordinates.shape}, but layout '{layout.name}' needs "
            f"(persons, frames, {layout.num_joints}, 2 or 3)"
        )
    persons, frames, joints, channels = coordinates.shape
    check_clip_size(persons, frames)
    clip = np.zeros((persons, frames, joints, 3), dtype="<f4")
    with np.errstate(over="ignore", invalid="ignore"):
        clip[..., :channels] = coordinates
    valid = np.abs(clip) < MAX_COORDINATE
    if not valid.all():
        clip[~(valid[..., 0] & valid[..., 1] & valid[..., 2])] = np.nan
    present = ~np.isnan(clip[..., 0]).all(axis=(1, 2))
    if not present.any():
        raise InputError("no frame has a person in it")
    return clip if present.all() else clip[present]


def write_store(folder: Path, contents: Contents, signature: str = "") -> None:
    """Write `contents` into an existing folder. Only the index is held in memory."""
    labels: list[int] = []
    shapes: list[tuple[int, ...]] = []
    sources: list[str] = []
    tags: dict[str, list[str]] = {}
    skipped: list[Skipped] = []
    notices: list[Notice] = []
    checksums: list[int] = []
    digest = hashlib.sha256()

    def add(record: ClipRecord, file: BinaryIO) -> None:
        try:
            clip = clean_clip(record.coordinates, contents.layout)
        except InputError as reason:
            skipped.append(Skipped(record.source, str(reason), int(record.label)))
            return
        file.write(clip.data)
        digest.update(clip.data)
        checksums.append(zlib.crc32(clip.data))
        own = {"subject": record.subject, "site": record.site, **record.tags}
        for name in own.keys() - tags.keys():
            tags[name] = [""] * len(labels)
        for name, column in tags.items():
            column.append(own.get(name, ""))
        labels.append(int(record.label))
        shapes.append(clip.shape[:2])
        sources.append(record.source)

    with (folder / COORDINATES_FILE).open("wb") as file:
        file.seek(HEADER_BYTES)
        for item in contents.items:
            if isinstance(item, Notice):
                notices.append(item)
            elif isinstance(item, Skipped):
                skipped.append(item)
            else:
                add(item, file)
        file.seek(0)
        shape = (sum(persons * frames for persons, frames in shapes), contents.layout.num_joints, 3)
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    notices += _check_classes(contents.classes, set(labels), skipped)

    index: dict[str, Any] = {"layout": contents.layout.to_dict(), "classes": list(contents.classes)}
    index |= {"labels": labels, "shapes": shapes, "tags": tags}
    digest.update(json.dumps(index, sort_keys=True).encode())
    index |= {"sources": sources, "skipped": [*map(asdict, skipped)], "notices": [*map(asdict, notices)]}
    originals = _originals(folder / COORDINATES_FILE, shapes, checksums, contents.layout)
    index |= {"checksums": checksums, "originals": originals}
    index["file_layouts"] = [layout.to_dict() for layout in contents.file_layouts]
    index |= {"format_version": FORMAT_VERSION, "signature": signature, "fingerprint": digest.hexdigest()}
    (folder / INDEX_FILE).write_text(json.dumps(index, default=int), encoding="utf-8")
    for name in (COORDINATES_FILE, INDEX_FILE):
        flush_to_disk(folder / name)


def _originals(path: Path, shapes: list[tuple[int, ...]], checksums: list[int], layout: Layout) -> list[int]:
    """For each clip, the first that is identical. Only clips that share a checksum are read and compared."""
    counts, originals = Counter(checksums), list(range(len(shapes)))
    firsts: dict[tuple[object, ...], int] = {}
    with path.open("rb") as file:
        offset = HEADER_BYTES
        for index, (shape, checksum) in enumerate(zip(shapes, checksums, strict=True)):
            size = math.prod(shape) * layout.num_joints * 3 * 4
            if counts[checksum] > 1:
                file.seek(offset)
                originals[index] = firsts.setdefault((shape, hashlib.sha256(file.read(size)).digest()), index)
            offset += size
    return originals


def _check_classes(classes: Sequence[str], present: set[int], skipped: list[Skipped]) -> list[Notice]:
    """Refuse a class that was lost in reading, and return the warning for those that were never there."""
    if not present:
        first = f" The first is {skipped[0].path}: {skipped[0].reason.rstrip('.')}." if skipped else ""
        raise InputError(f"None of the {len(skipped)} clips can be used.{first} Check the files.")
    for label, name in enumerate(classes):
        lost = [] if label in present else [clip for clip in skipped if clip.label == label]
        if lost:
            raise InputError(
                f"Every clip of class '{name}' was skipped ({len(lost)} in all). The first is "
                f"{lost[0].path}: {lost[0].reason.rstrip('.')}. Replace these clips, or remove them to "
                "go on without the class."
            )
    absent = [name for label, name in enumerate(classes) if label not in present]
    if not absent:
        return []
    named = ", ".join(absent[:_ABSENT_NAMED]) + (" and others" if len(absent) > _ABSENT_NAMED else "")
    message = f"No clips were found for {len(absent)} of the {len(classes)} classes: {named}."
    return [Notice("absent_classes", message)]
