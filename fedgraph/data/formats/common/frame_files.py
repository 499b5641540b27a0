"""Recordings that come frame by frame, with everyone in each frame: OpenPose, ROMP, BEV and MMASD."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.files.tree import File
from fedgraph.data.formats import openpose, romp
from fedgraph.data.formats.common.files import read_file
from fedgraph.data.formats.common.frame_numbers import place_frames
from fedgraph.data.formats.common.layout_choice import layout_by_count, layout_of_tool
from fedgraph.data.formats.common.limits import check_frames
from fedgraph.data.formats.common.numpy_files import read_npz
from fedgraph.data.formats.common.romp_depth import correct_depth
from fedgraph.data.formats.common.safe_pickle import RefusedPickleError
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording, link_people
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

_MAX_FRAME_BYTES = 2**26
_BEV_SUFFIX = re.compile(r"__\d+_[\d.]+$")
_COPY_SUFFIX = re.compile(r" ?\(\d+\)$")


def read_frame_files(files: Sequence[File], name: str, declared: Sequence[Layout]) -> Recording:
    """A recording from one JSON or `.npz` file a frame. An unreadable file is a gap."""
    frames, positions = _order([file.name for file in files], name)
    detections: list[Floats | None] = [None] * len(frames)
    is_openpose, in_pixels, unreadable = files[0].name.lower().endswith(".json"), False, []
    for file, position in zip(files, positions, strict=True):
        try:
            content = read_file(file, _MAX_FRAME_BYTES)
            if is_openpose:
                detections[position] = openpose.read_openpose_frame(content, file.path)
            else:
                key, array = read_npz(content, file.path, (*romp.KEYS, "arr_0"))
                detections[position] = romp.romp_people(romp.unwrapped(array), file.path)
                in_pixels |= key == "coordinates"
        except RefusedPickleError:
            raise
        except InputError as error:
            unreadable.append(error)
    if len(unreadable) == len(files):
        raise unreadable[0]

    layouts = openpose.LAYOUTS if is_openpose else romp.LAYOUTS
    recording = _link(detections, frames, layouts, name, declared)
    if in_pixels and not recording.is_flat and recording.layout.name in layouts.values():
        tracks = [
            replace(track, coordinates=correct_depth(track.coordinates, recording.layout))
            for track in recording.tracks
        ]
        recording = replace(recording, tracks=tracks)
    if unreadable:
        notice = f"{len(unreadable)} unreadable frame(s) were kept as gaps. The first: {unreadable[0]}"
        recording = replace(
            recording, notices=[*recording.notices, Notice("unreadable_frames", notice, name)]
        )
    return recording


def read_romp_video(results: Mapping[Any, Any], name: str, declared: Sequence[Layout]) -> Recording:
    """A recording from `video_results.npz`, which maps each frame's file name to its results."""
    if "joints" in results or not all(isinstance(frame, dict | None) for frame in results.values()):
        results = {"0": results}
    frames, positions = _order([re.split(r"[/\\]", str(key))[-1] for key in results], name)
    detections: list[Floats | None] = [None] * len(frames)
    for frame, position in zip(results.values(), positions, strict=True):
        detections[position] = romp.romp_people(frame, name)
    return _link(detections, frames, romp.LAYOUTS, name, declared)


def _order(file_names: Sequence[str], name: str) -> tuple[range, np.ndarray]:
    """The frames' numbers, and each file's position among them. A name's last number is its frame's."""
    if not file_names:
        raise InputError(f"{name} holds no frames. Export it again.")
    check_frames(len(file_names), name)
    files: dict[int, str] = {}
    for file_name in file_names:
        stem = _COPY_SUFFIX.sub("", re.sub(r"\.[A-Za-z]+$", "", file_name))
        numbers = re.findall(r"\d{1,15}", _BEV_SUFFIX.sub("", stem)) or ["0"] * (len(file_names) == 1)
        if not numbers:
            raise InputError(
                f"{name}: {file_name} has no frame number in its name. Move it out of the folder."
            )
        if (number := int(numbers[-1])) in files:
            raise InputError(
                f"{name}: {files[number]} and {file_name} are both frame {number}. "
                "Keep each recording in a folder of its own."
            )
        files[number] = file_name
    return place_frames(list(files), name)


def _link(
    detections: list[Floats | None],
    frames: range,
    layouts: Mapping[int, str],
    name: str,
    declared: Sequence[Layout],
) -> Recording:
    counts = Counter(people.shape[1] for people in detections if people is not None)
    if not counts:
        raise InputError(f"{name} has no frame with a person in it. Leave it out.")
    if len(counts) > 1:
        raise InputError(f"{name} mixes frames of {sorted(counts)} joints. Keep one tool's output in it.")
    (count,) = counts
    notices: list[str] = []
    if count in layouts:
        layout = layout_of_tool(replace(get_layout(layouts[count]), up="-y"), declared)
    else:
        layout, notices = layout_by_count(count, declared, name)
    return Recording(
        name,
        layout,
        frames,
        link_people(detections, layout, name),
        notices=[Notice("layout", text) for text in notices],
    )
