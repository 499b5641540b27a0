"""Reads a recording in any supported format, which is told by its files' content."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from fedgraph.data.files.tree import MAX_FILE_BYTES, File
from fedgraph.data.formats import (
    alphapose,
    azure_kinect,
    deeplabcut,
    extracted,
    holistic,
    joint_array,
    kinect_text,
    landmark_table,
    mmpose,
    movenet,
    ntu_skeleton,
    openpose,
    pyskl,
    romp,
    trc,
    yolo,
)
from fedgraph.data.formats.common.files import Finder, Place
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options, finish
from fedgraph.data.formats.common.source import PICKLE_SUFFIXES, TEXT_SUFFIXES, Source, suffix_of
from fedgraph.data.formats.common.unsupported import several_recordings, unknown_content, unknown_files
from fedgraph.data.notices import log_notices
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, LayoutLike, get_layout


class Format(Protocol):
    """What each format's module has."""

    NAME: str

    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Recording: ...


# The first that recognises a recording reads it, so the general ones come last. docs/formats.md lists them.
FORMATS: tuple[Format, ...] = (
    extracted,
    ntu_skeleton,
    openpose,
    azure_kinect,
    alphapose,
    mmpose,
    romp,
    pyskl,
    holistic,
    joint_array,
    trc,
    deeplabcut,
    yolo,
    landmark_table,
    movenet,
    kinect_text,
)

_ROMP_RESULTS = "video_results.npz"
_YOLO_CLASSES = "classes.txt"


def read_recording(
    path: str | os.PathLike[str],
    layout: LayoutLike | None = None,
    *,
    size: tuple[float, float] | None = None,
    fps: float | None = None,
    person: int | None = None,
) -> Recording:
    """Read one recording in any supported format. Doubts are logged as warnings.

    Args:
        path: A file, a folder of frames, or a path that runs into a zip.
        layout: The joints' layout, where the file does not say.
        size: The picture's width and height, for coordinates that are fractions of it.
        fps: The frame rate, where the file does not say.
        person: The one person to keep, counted from 1 in the order of the ranking.
    """
    declared = [] if layout is None else [get_layout(layout)]
    recording = read_path(Path(path).expanduser(), declared, Options(size, fps, person))
    log_notices(recording.notices)
    return recording


def read_path(path: Path, declared: Sequence[Layout] = (), options: Options = NO_OPTIONS) -> Recording:
    """The recording in a file, a folder of frames or a zip. The path may run on into a zip or a pickle."""
    with Finder() as finder:
        pickles = [parent for parent in path.parents if parent.suffix.lower() in PICKLE_SUFFIXES]
        for file in (path, *pickles):
            place = finder.locate(str(file), Place(Path()), by_end=False)
            files = finder.files(place) if place else []
            if files and file == path:
                return read_files(files, str(path), declared, options)
            if len(files) == 1 and pyskl.recognises(source := Source(files, str(path), declared)):
                return finish(pyskl.read(source, path.relative_to(file).as_posix()), options)
        raise InputError(f"There is no recording at {path}. Check the path.")


def read_files(
    files: Sequence[File], name: str, declared: Sequence[Layout] = (), options: Options = NO_OPTIONS
) -> Recording:
    """The recording in one file, or in the files of a folder.

    Args:
        declared: The layouts that joints without names may be in. With none, the layout is inferred.
    """
    source = Source(_recording_files(files, name), name, declared)
    return finish(detect_format(source).read(source), options)


def read_array(
    array: Any, name: str, declared: Sequence[Layout] = (), options: Options = NO_OPTIONS
) -> Recording:
    """The recording in an array that is already in memory."""
    return finish(joint_array.read_joint_array(array, name, declared), options)


def detect_format(source: Source) -> Format:
    for candidate in FORMATS:
        if candidate.recognises(source):
            return candidate
    first = replace(source, files=source.files[:1])
    if not source.is_one_file and source.suffix == ".json" and any(f.recognises(first) for f in FORMATS):
        raise several_recordings(source.files, source.name)
    raise unknown_content(source, [candidate.NAME for candidate in FORMATS])


def _recording_files(files: Sequence[File], name: str) -> Sequence[File]:
    """What holds the joints, among the pictures, logs and videos that tools leave beside them."""

    def ending_in(*suffixes: str) -> list[File]:
        return [file for file in files if suffix_of(file) in suffixes]

    arrays = ending_in(".npz")
    romp_videos = [file for file in arrays if file.name.lower() == _ROMP_RESULTS]
    chosen = (
        [file for file in romp_videos if not _is_too_large(file)]
        or [file for file in files if file.name.lower().endswith("_keypoints.json")]
        # With its meshes, a long video's one file is gigabytes. ROMP also writes the same frame by frame.
        or [file for file in arrays if file not in romp_videos]
        or ending_in(".npy", ".npz", ".pkl", ".skeleton")
        or ending_in(".json")
        or [file for file in ending_in(*TEXT_SUFFIXES) if file.name != _YOLO_CLASSES or len(files) == 1]
        or ending_in(*PICKLE_SUFFIXES)
    )
    if not chosen:
        raise unknown_files(files, name, [candidate.NAME for candidate in FORMATS])
    if len({file.folder for file in chosen}) > 1:
        raise several_recordings(chosen, name)
    return chosen


def _is_too_large(file: File) -> bool:
    try:
        return file.size > MAX_FILE_BYTES
    except OSError:  # reading it will say what is wrong
        return False
