"""The four forms in which people hold NTU RGB+D, each turned into clip records."""

import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

from fedgraph.console import progress_bar
from fedgraph.data.arrays import Floats
from fedgraph.data.datasets.ntu import arrays as ntu_arrays
from fedgraph.data.datasets.ntu.classes import CLASSES
from fedgraph.data.datasets.ntu.names import ClipName
from fedgraph.data.files.tree import File
from fedgraph.data.formats import pyskl
from fedgraph.data.formats.ntu_skeleton import read_ntu_skeleton
from fedgraph.data.notices import Notice
from fedgraph.data.store.records import ClipRecord, Item, Skipped
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.skeleton import Layout, get_layout

STGCN_ARRAY = re.compile(r"(train|val|test)_data(_joint)?\.npy")
_MAX_CLIP_BYTES = 2**26
_THREADS = 3
_READ_AHEAD = 16


@dataclass(frozen=True, slots=True)
class NamedClip:
    """A clip that has not been read yet. `label` is what its file says, if it says anything."""

    name: ClipName | None
    path: str
    read: Callable[[], Floats]
    label: object = None


@dataclass(frozen=True)
class Source:
    layout: Layout
    items: Iterable[Item]


def raw_files(files: list[File], num_classes: int, cleanup: ExitStack) -> Source:
    # Unzipping needs no interpreter lock, so other threads do it while this one parses.
    readers = cleanup.enter_context(ThreadPoolExecutor(_THREADS))

    def clips() -> Iterator[NamedClip]:
        ahead: deque[NamedClip] = deque()
        # In order of name, so that a folder and a zip make the same store.
        for file in sorted(files, key=lambda file: file.name.upper()):
            name = ClipName.find(file.name)
            content: Callable[[], bytes] = partial(file.read, _MAX_CLIP_BYTES)
            if file.member and name and name.label < num_classes:
                content = readers.submit(content).result
            ahead.append(NamedClip(name, file.path, partial(_read_raw, content)))
            if len(ahead) > _READ_AHEAD:
                yield ahead.popleft()
        yield from ahead

    return Source(get_layout("ntu25"), _read_named(clips(), len(files), num_classes))


def pyskl_pickle(file: File, num_classes: int, cleanup: ExitStack) -> Source:
    scratch = cleanup.enter_context(tempfile.TemporaryFile(dir=cache_dir("stores")))  # noqa: SIM115
    with file.open() as stream:
        annotations = pyskl.read_annotations(stream, scratch, file.path)
    clips = (
        _entry(file, row, each.get("frame_dir"), each.get("label"), partial(pyskl.read_keypoints, each))
        for row, each in enumerate(annotations)
    )
    layout = get_layout(pyskl.layout_name(annotations, file.path))
    return Source(layout, _read_named(clips, len(annotations), num_classes))


def stgcn_arrays(arrays: list[File], beside: list[File], num_classes: int) -> Source:
    by_path = {file.path: file for file in beside}
    labels = {}
    for array in arrays:
        path = f"{array.folder}/{array.name.partition('_')[0]}_label.pkl"
        if path not in by_path:
            raise InputError(
                f"{array.path} needs its names and labels, {path}. Pass the folder that holds both as --data."
            )
        labels[array.path] = ntu_arrays.read_stgcn_labels(by_path[path])

    def clips() -> Iterator[NamedClip]:
        for array in arrays:
            rows = labels[array.path]
            for row, clip in enumerate(ntu_arrays.read_stgcn_clips(array, len(rows))):
                yield _entry(array, row, *rows[row], clip.view)

    # The `_joint` arrays have been turned so that the spine lies along z.
    layout = replace(get_layout("ntu25"), up="z" if "_joint" in arrays[0].name else "y")
    return Source(layout, _read_named(clips(), sum(map(len, labels.values())), num_classes))


def ctrgcn_archive(file: File, num_classes: int) -> Source:
    def items() -> Iterator[Item]:
        labels = {side: ntu_arrays.read_ctrgcn_labels(file, side) for side in ("train", "test")}
        for side in labels:
            if not labels[side]:
                raise InputError(
                    f"x_{side} and y_{side} in {file.path} are empty. Export the archive again, with its "
                    f"{side} clips."
                )
        beyond = 0
        with progress_bar() as progress:
            task = progress.add_task("Reading NTU", total=sum(map(len, labels.values())))
            for side in labels:
                for row, clip in enumerate(ntu_arrays.read_ctrgcn_clips(file, side, len(labels[side]))):
                    label, path = labels[side][row], f"{file.path}/x_{side}[{row}]"
                    if label is None or label >= len(CLASSES):
                        yield Skipped(path, f"its label is not one-hot over {len(CLASSES)} classes or fewer")
                    elif label >= num_classes:
                        beyond += 1
                    else:
                        yield ClipRecord(clip, label, path, tags={"split": side})
                    progress.advance(task)
        yield from _left_out(beyond, 0)

    return Source(get_layout("ntu25"), items())


def _read_raw(content: Callable[[], bytes]) -> Floats:
    return read_ntu_skeleton(content())


def _entry(file: File, row: int, text: object, label: object, read: Callable[[], Floats]) -> NamedClip:
    name = ClipName.find(text)
    return NamedClip(name, f"{file.path}/{name}" if name else f"{file.path}[{row}]", read, label)


def _read_named(clips: Iterable[NamedClip], total: int, num_classes: int) -> Iterator[Item]:
    """Each clip once: of several copies, the first that can be read."""
    done: set[str] = set()
    failed: dict[str, Skipped] = {}
    beyond = copies = 0
    with progress_bar() as progress:
        for clip in progress.track(clips, total, description="Reading NTU"):
            name = clip.name
            if name is None or not 0 <= name.label < len(CLASSES):
                yield Skipped(clip.path, "its name is not an NTU clip's, such as S001C001P001R001A001")
            elif name.label >= num_classes:
                beyond += 1
            elif str(name) in done:
                copies += 1
            elif isinstance(clip.label, Integral) and int(clip.label) != name.label:
                yield Skipped(clip.path, f"its label is {clip.label}, but its name means {name.label}")
            else:
                try:
                    coordinates = clip.read()
                except InputError as reason:
                    failed.setdefault(str(name), Skipped(clip.path, str(reason)))
                    continue
                done.add(str(name))
                yield name.record(coordinates, clip.path)
    for key, skipped in failed.items():
        yield (
            Notice("copies", f"Another copy replaces {skipped.path}: {skipped.reason}.")
            if key in done
            else skipped
        )
    yield from _left_out(beyond, copies)


def _left_out(beyond: int, copies: int) -> Iterator[Notice]:
    if beyond:
        yield Notice(
            "other_classes",
            f"Clips of actions 61 to 120, left out of ntu60: {beyond:,}. --dataset ntu120 reads them.",
        )
    if copies:
        yield Notice("copies", f"Second copies of a clip, left out: {copies:,}.")
