"""What ROMP and BEV write: a pickled dict of arrays for each frame, with people first. MMASD's frames too."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import Detections, place_files, read_frame_files
from fedgraph.data.formats.common.layout_choice import choose_for_tool
from fedgraph.data.formats.common.numpy_files import read_npz
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.romp_depth import correct_depth
from fedgraph.data.formats.common.source import Source, unwrapped
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError

NAME = "ROMP, BEV"

_LAYOUTS = ("romp71", "smpl24")
_FRAME_NAME = re.compile(r"\d{8}\.npz")
_OWN_KEYS = {"cam", "cam_trans", "smpl_thetas", "smpl_betas", "center_confs"}
_MAX_PEOPLE_ALONE = 8


def recognises(source: Source) -> bool:
    return _is_frame_files(source) or _is_frame(source.data) or _is_video(source.data)


def read(source: Source) -> Recording:
    keys = set()

    def read_frame(content: bytes, path: str) -> Floats | None:
        key, array = read_npz(content, path, ("results", "coordinates", "joints", "arr_0"))
        keys.add(key)
        return _people(unwrapped(array), path)

    if _is_frame_files(source):
        detections = read_frame_files(source, read_frame)
    else:
        results = {"0": source.data} if _is_frame(source.data) else source.data
        frames, positions = place_files([re.split(r"[/\\]", str(key))[-1] for key in results], source.name)
        people = [_people(frame, source.name) for frame in results.values()]
        detections = Detections.of_frames(source.name, people, frames, positions)
    reading = choose_for_tool(detections.poses, source.name, source.declared, _LAYOUTS)
    recording = detections.recording(reading, is_metric=True)
    if "coordinates" not in keys or recording.is_flat or recording.layout.name not in _LAYOUTS:
        return recording
    tracks = [
        replace(t, coordinates=correct_depth(t.coordinates, recording.layout)) for t in recording.tracks
    ]
    return replace(recording, tracks=tracks)


def _is_frame_files(source: Source) -> bool:
    return source.suffix == ".npz" and (
        not source.is_one_file or bool(_FRAME_NAME.fullmatch(source.files[0].name))
    )


def _is_frame(results: Any) -> bool:
    if not isinstance(results, dict):
        return False
    # Without ROMP's other keys, many rows of joints are one person's frames.
    shape: tuple[int, ...] = getattr(results.get("joints"), "shape", ())
    return (
        bool(_OWN_KEYS & results.keys())
        or shape == (71, 3)
        or (shape[1:] == (71, 3) and shape[0] <= _MAX_PEOPLE_ALONE)
    )


def _is_video(results: Any) -> bool:
    """`video_results.npz` maps each frame's file name to its results."""
    if not isinstance(results, dict) or not all(isinstance(frame, dict | None) for frame in results.values()):
        return False
    return any(frame and ({"joints"} | _OWN_KEYS) & frame.keys() for frame in results.values())


def _people(results: Any, name: str) -> Floats | None:
    """One frame's (people, joints, 3), or None for nobody."""
    if results is None or not len(np.atleast_1d(results)) or (isinstance(results, dict) and not results):
        return None
    if isinstance(results, dict) and "joints" not in results:
        raise InputError(
            f"{name} has no `joints`. Run ROMP or BEV again without --calc_smpl, which turns the joints off."
        )
    joints = as_numbers(results["joints"] if isinstance(results, dict) else results, name)
    if joints.ndim not in (2, 3) or joints.shape[-1] not in (2, 3):
        raise InputError(f"{name} has joints of shape {joints.shape}, but a frame is (people, joints, 3).")
    people = as_points(joints if joints.ndim == 3 else joints[None], keep_zeros=True)
    if isinstance(results, dict) and "cam_trans" in results:
        places = as_numbers(results["cam_trans"], name)
        if places.shape != (len(people), 3):
            raise InputError(
                f"{name} has {len(people)} people but `cam_trans` {places.shape}. Export it again."
            )
        # x and y tell people apart. The distance from the camera is a guess that would only add jitter.
        people[..., :2] += places[:, None, :2]
        people[~np.isfinite(people).all(axis=2)] = np.nan
    return people
