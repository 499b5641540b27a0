"""Reading a recording in any supported format, told apart by its files' names and content."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fedgraph.data.files.tree import MAX_FILE_BYTES, File
from fedgraph.data.formats import romp
from fedgraph.data.formats.common.files import Finder, Place, read_file
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options, finish
from fedgraph.data.formats.common.frame_files import read_frame_files, read_romp_video
from fedgraph.data.formats.common.layout_choice import layout_of_columns
from fedgraph.data.formats.common.limits import MAX_TEXT_BYTES
from fedgraph.data.formats.common.numpy_files import read_npy, read_npz
from fedgraph.data.formats.common.safe_pickle import load_pickle
from fedgraph.data.formats.joint_array import read_joint_array
from fedgraph.data.formats.kinect_text import read_kinect_text
from fedgraph.data.formats.landmark_table import read_landmarks
from fedgraph.data.formats.ntu_skeleton import read_ntu_skeleton
from fedgraph.data.notices import log_notices
from fedgraph.data.recording import Recording, tracks_of
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, LayoutLike, get_layout
from fedgraph.text import decode_text

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", "")
_BINARY_SUFFIXES = (".npy", ".npz", ".pkl", ".skeleton")
_FORMATS = "a NumPy array, ROMP or BEV output, an OpenPose JSON folder, a MediaPipe CSV or Kinect text"
_GVHMR_RESULTS = "hmr4d_results.pt"
_ROMP_RESULTS = "video_results.npz"
_ROMP_FRAME = re.compile(r"\d{8}\.npz")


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
    """The recording in a file, a folder of frames or a zip. The path may run on into a zip."""
    with Finder() as finder:
        place = finder.locate(str(path), Place(Path()), by_end=False)
        files = finder.files(place) if place else []
        if not files:
            raise InputError(f"There is no recording at {path}. Check the path.")
        return read_files(files, str(path), declared, options)


def read_files(
    files: Sequence[File], name: str, declared: Sequence[Layout] = (), options: Options = NO_OPTIONS
) -> Recording:
    """The recording in one file, or in the files of a folder.

    Args:
        declared: The layouts that joints without names may be in. With none, the layout is inferred.
    """
    return finish(_read(files, name, declared), options)


def read_array(
    array: Any, name: str, declared: Sequence[Layout] = (), options: Options = NO_OPTIONS
) -> Recording:
    """The recording in an array that is already in memory."""
    return finish(read_joint_array(array, name, declared), options)


def _read(files: Sequence[File], name: str, declared: Sequence[Layout]) -> Recording:
    files = _recording_files(files, name)
    file, suffix = files[0], _suffix(files[0])
    if len(files) > 1 or suffix == ".json" or _ROMP_FRAME.fullmatch(file.name):
        return read_frame_files(files, name, declared)
    if suffix in _TEXT_SUFFIXES:
        return _read_text(decode_text(read_file(file, MAX_TEXT_BYTES), name), name, declared)
    if suffix == ".skeleton":
        return _read_ntu(read_file(file), name)
    content = _read_binary(file, name)
    if isinstance(content, dict):
        return read_romp_video(content, name, declared)
    return read_joint_array(content, name, declared)


def _suffix(file: File) -> str:
    return PurePosixPath(file.name).suffix.lower()


def _recording_files(files: Sequence[File], name: str) -> Sequence[File]:
    """What holds the joints, among the pictures, logs and videos that tools leave beside them."""
    arrays = [file for file in files if _suffix(file) == ".npz"]
    romp_videos = [file for file in arrays if file.name.lower() == _ROMP_RESULTS]
    choices = (
        [file for file in romp_videos if not _is_too_large(file)],
        [file for file in files if file.name.lower().endswith("_keypoints.json")],
        # With its meshes, a long video's one file is gigabytes. ROMP also writes the same frame by frame.
        [file for file in arrays if file not in romp_videos],
        [file for file in files if _suffix(file) in _BINARY_SUFFIXES],
        [file for file in files if _suffix(file) == ".json"],
        [file for file in files if _suffix(file) in _TEXT_SUFFIXES],
    )
    chosen = next(filter(None, choices), [])
    if not chosen:
        raise _unsupported(files, name)
    is_frames = _suffix(chosen[0]) in (".json", ".npz") and len({file.folder for file in chosen}) == 1
    if len(chosen) > 1 and not is_frames:
        raise InputError(
            f"{name} holds several recordings, such as {chosen[0].path} and {chosen[-1].path}. "
            "Name one of them."
        )
    return chosen


def _is_too_large(file: File) -> bool:
    try:
        return file.size > MAX_FILE_BYTES
    except OSError:  # reading it will say what is wrong
        return False


def _unsupported(files: Sequence[File], name: str) -> InputError:
    if any(file.name.lower().endswith(_GVHMR_RESULTS) for file in files):
        return InputError(
            f"{name} is GVHMR output, which holds SMPL-X parameters and no joints. Compute the joints with "
            "the body model, which is licensed separately, and save them as a .npy of (frames, joints, 3)."
        )
    if any(_suffix(file) in VIDEO_SUFFIXES for file in files):
        return InputError(f"{name} is video. Turn it into skeletons first, with `fedgraph data extract`.")
    return InputError(f"{name} is in no format that can be read. Give {_FORMATS}.")


def _read_binary(file: File, name: str) -> Any:
    content = read_file(file)
    if _suffix(file) == ".pkl":
        return load_pickle(io.BytesIO(content), name)
    if _suffix(file) == ".npy":
        return romp.unwrapped(read_npy(content, name))
    return romp.unwrapped(read_npz(content, name, (*romp.KEYS, "keypoints"))[1])


def _read_ntu(content: bytes, name: str) -> Recording:
    try:
        clip = read_ntu_skeleton(content)
    except InputError as reason:
        raise InputError(f"{name}: {reason}.") from None
    return Recording.of_clip(clip, get_layout("ntu25"), name)


def _read_text(text: str, name: str, declared: Sequence[Layout]) -> Recording:
    landmarks = read_landmarks(text, name)
    if landmarks is None:
        return read_kinect_text(text, name, declared)
    layout, columns = layout_of_columns(landmarks.joints, declared, name)
    clip = landmarks.values[None, :, columns].astype(np.float32)
    return Recording(name, layout, landmarks.frames, tracks_of(clip))
