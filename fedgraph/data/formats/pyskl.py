"""The annotation pickles of PYSKL and MMAction2, with 3D or 2D joints."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.detections import Detections
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options, are_fractions, finish
from fedgraph.data.formats.common.frame_numbers import as_rate, place_frames
from fedgraph.data.formats.common.large_pickle import load, open_pickle
from fedgraph.data.formats.common.layout_choice import Reading, choose_layout, is_shipped, sample_of, upright
from fedgraph.data.formats.common.limits import check_size
from fedgraph.data.formats.common.points import as_numbers, as_points
from fedgraph.data.formats.common.source import Source, first_entry
from fedgraph.data.formats.common.third_number import without_confidence
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

Annotation = dict[str, Any]

NAME = "PYSKL, MMAction2"

_USUAL = {17: "coco17", 18: "coco18", 25: "ntu25"}


def recognises(source: Source) -> bool:
    content = source.data
    if isinstance(content, dict):
        content = content.get("annotations", [content])
    return bool({"keypoint", "frame_dir"} & first_entry(content).keys())


def read(source: Source, frame_dir: str | None = None) -> Recording:
    """The pickle's only clip, or the one with that `frame_dir`."""
    name, annotations = source.name, _annotations(source.data, source.name)
    chosen = [each for each in annotations if frame_dir in (None, _frame_dir(each))]
    if len(chosen) == 1:
        return _read_annotation(chosen[0], name, source.declared)
    example = f"{source.files[0].path}/{_frame_dir(annotations[0])}"
    found = f"holds {len(chosen):,} PYSKL clips" if chosen else "is not among the pickle's clips"
    raise InputError(
        f"{name} {found}. Name one by its frame_dir, as in {example}, or train on all with --dataset folder."
    )


def _frame_dir(annotation: Annotation) -> str:
    return str(annotation.get("frame_dir", annotation.get("filename", "")))


def _read_annotation(annotation: Annotation, name: str, declared: Sequence[Layout]) -> Recording:
    annotation = _uncompressed(annotation, name)
    try:
        keypoints, scores = _arrays(annotation)
    except InputError as reason:
        raise InputError(f"{name}: {reason}. Export it again.") from None
    persons, frames, joints, channels = keypoints.shape
    check_size(frames, persons * joints, name)
    clip = as_points(keypoints, keep_zeros=True)
    for person in clip:
        person[unseen_zeros(person)] = np.nan
    if scores is not None:
        clip[scores <= 0] = np.nan
    poses = clip.reshape(-1, joints, 3)
    doubts: list[Notice] = []
    reading = choose_layout(
        poses, name, declared, "body25" if (joints, channels) == (25, 2) else _USUAL.get(joints)
    )
    if channels == 3 and scores is None:
        poses, doubts = without_confidence(poses, reading, name)
    # In each frame the people are in the order of their detection scores, so they are linked again.
    positions, fps = np.tile(np.arange(frames), persons), as_rate(load(annotation.get("fps")))
    detections = Detections(name, poses, range(frames), positions, doubts, fps)
    if (np.abs(poses[..., 2]) > 0).any():
        return detections.recording(reading if reading.layout.name == "ntu25" else upright(reading, poses))
    shape = annotation.get("img_shape")
    if isinstance(shape, tuple | list) and len(shape) >= 2 and are_fractions(sample_of(poses)):
        size = as_numbers([shape[1], shape[0], 1], name)
        detections = replace(detections, poses=poses * size)
    return detections.recording(reading.with_up("-y") if is_shipped(reading.layout) else reading)


def _uncompressed(annotation: Annotation, name: str) -> Annotation:
    """In the compressed form, `keypoint` has a row for each person seen, and `frame_inds` its frame."""
    rows, frames = load(annotation.get("keypoint")), load(annotation.get("frame_inds"))
    if not (_is_numeric(rows) and rows.ndim == 3 and rows.size):
        return annotation
    if not _is_numeric(frames) or frames.shape != rows.shape[:1]:
        raise InputError(
            f"{name}: its `keypoint` has shape {rows.shape}. Put an axis of persons first in it and in "
            "`keypoint_score`, as `keypoint[None]` does."
        )
    _, positions = place_frames(frames, name)
    order = np.argsort(positions, kind="stable")
    positions = positions[order]
    persons = np.arange(len(positions)) - np.searchsorted(positions, positions)
    shape = (int(persons.max()) + 1, int(positions.max()) + 1, *rows.shape[1:])
    check_size(shape[1], shape[0] * shape[2], name)
    keypoints = np.zeros(shape, np.float32)
    keypoints[persons, positions] = rows[order]
    return annotation | {"keypoint": keypoints}


def read_annotations(stream: IO[bytes], scratch: IO[bytes], name: str) -> list[Annotation]:
    """One dict per clip. Their arrays wait in `scratch` until `read_keypoints` asks for them."""
    return _annotations(open_pickle(stream, scratch, name), name)


def _annotations(content: Any, name: str) -> list[Annotation]:
    annotations = content
    if isinstance(content, dict):
        annotations = [content] if "keypoint" in content else content.get("annotations")
    if not (isinstance(annotations, list) and annotations and all(isinstance(a, dict) for a in annotations)):
        raise InputError(
            f"{name} is not a PYSKL annotation file: it has no list of `annotations`. "
            "Pass a file such as ntu60_3danno.pkl or ntu60_hrnet.pkl."
        )
    if not any("keypoint" in annotation for annotation in annotations):
        raise InputError(
            f"{name} lists clips but holds no skeletons: its annotations have no `keypoint`. "
            "Pass a file that has them, such as ntu60_3danno.pkl or ntu60_hrnet.pkl."
        )
    return annotations


@dataclass(frozen=True)
class Entry:
    """One clip of a pickle: its `frame_dir`, its `label`, and the names of the splits that list it."""

    frame_dir: str
    label: Any
    splits: tuple[str, ...]
    annotation: Annotation

    def read(self, name: str, declared: Sequence[Layout] = (), options: Options = NO_OPTIONS) -> Recording:
        """The clip, which messages call `name`."""
        return finish(_read_annotation(self.annotation, name, declared), options)


def read_entries(stream: IO[bytes], scratch: IO[bytes], name: str) -> list[Entry]:
    """The clips of a pickle. They can be read for as long as `scratch`, a temporary file, is open."""
    content = open_pickle(stream, scratch, name)
    splits = content.get("split") if isinstance(content, dict) else None
    splits_of = defaultdict(list)
    for split, members in splits.items() if isinstance(splits, dict) else ():
        for member in members if isinstance(members, list | tuple | set) else ():
            splits_of[str(member)].append(str(split))
    entries = []
    for annotation in _annotations(content, name):
        frame_dir = _frame_dir(annotation)
        entries.append(
            Entry(frame_dir, load(annotation.get("label")), tuple(splits_of[frame_dir]), annotation)
        )
    return entries


def layout_name(annotations: list[Annotation], name: str) -> str:
    """For an NTU pickle, the layout of the first clip that can be read."""
    reason = None
    for annotation in annotations:
        try:
            clip = read_keypoints(annotation)
        except InputError as error:
            reason = reason or error
            continue
        if clip.shape[2:] != (17, 3):
            return _USUAL[clip.shape[2]]
        return choose_layout(clip.reshape(-1, 17, 3), name, (), "coco17").layout.name
    raise InputError(f"No clip in {name} can be used. Of the first, {reason}. Check that it is an NTU file.")


def read_keypoints(annotation: Annotation) -> Floats:
    """An NTU clip as (persons, frames, joints, 2 or 3). A joint at the origin, or with score 0, is NaN."""
    keypoints, scores = _arrays(annotation)
    if keypoints.shape[2:] not in ((25, 3), (17, 2), (17, 3)):
        raise InputError(
            f"its keypoints have shape {keypoints.shape}, and not (persons, frames, 25, 3) for the Kinect "
            "or (persons, frames, 17, 2 or 3) for COCO"
        )
    clip = np.array(keypoints, dtype=np.float32)
    lost = (clip[..., 0] == 0) & (clip[..., 1] == 0) & (clip[..., -1] == 0)
    if clip.shape[2:] == (17, 3):
        lost = np.stack([unseen_zeros(person) for person in clip])
        flat, _ = without_confidence(clip, Reading.in_order(get_layout("coco17")), "")
        if flat is not clip:
            clip, lost = flat[..., :2], np.isnan(flat[..., 0])
    if scores is not None:
        lost |= scores <= 0
    clip[lost] = np.nan
    return clip


def _arrays(annotation: Annotation) -> tuple[np.ndarray, np.ndarray | None]:
    """The keypoints, and their scores if there are any."""
    keypoints, scores = load(annotation.get("keypoint")), load(annotation.get("keypoint_score"))
    if not _is_numeric(keypoints):
        raise InputError("it has no `keypoint` array")
    if keypoints.ndim != 4 or keypoints.shape[3] not in (2, 3) or not keypoints.size:
        raise InputError(
            f"its keypoints have shape {keypoints.shape}, and not (persons, frames, joints, 2 or 3)"
        )
    has_scores = _is_numeric(scores) and scores.shape == keypoints.shape[:3]
    return np.asarray(keypoints), np.asarray(scores) if has_scores else None


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
