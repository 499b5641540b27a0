"""The annotation pickles of PYSKL and MMAction2, with 3D or 2D joints."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options, finish
from fedgraph.data.formats.common.large_pickle import load, open_pickle
from fedgraph.data.formats.joint_array import read_joint_array
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

Annotation = dict[str, Any]

# By the number of joints: the layout, and how many channels are coordinates. A third in 2D is a score.
_SKELETONS = {25: ("ntu25", 3), 17: ("coco17", 2)}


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
        return finish(read_joint_array(read_keypoints(self.annotation), name, declared), options)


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
        frame_dir = str(annotation.get("frame_dir", annotation.get("filename", "")))
        entries.append(
            Entry(frame_dir, load(annotation.get("label")), tuple(splits_of[frame_dir]), annotation)
        )
    return entries


def layout_name(annotations: list[Annotation], name: str) -> str:
    """The layout of the first clip that can be read."""
    reason = None
    for annotation in annotations:
        try:
            return _SKELETONS[read_keypoints(annotation).shape[2]][0]
        except InputError as error:
            reason = reason or error
    raise InputError(f"No clip in {name} can be used. Of the first, {reason}. Check that it is an NTU file.")


def read_keypoints(annotation: Annotation) -> Floats:
    """(persons, frames, joints, 2 or 3). A joint at the origin, or with a score of 0, is NaN."""
    keypoints, scores = load(annotation.get("keypoint")), load(annotation.get("keypoint_score"))
    if not _is_numeric(keypoints):
        raise InputError("it has no `keypoint` array")
    if keypoints.ndim != 4 or keypoints.shape[2:] not in ((25, 3), (17, 2), (17, 3)):
        raise InputError(
            f"its keypoints have shape {keypoints.shape}, and not (persons, frames, 25, 3) for the Kinect "
            "or (persons, frames, 17, 2) for COCO"
        )
    channels = _SKELETONS[keypoints.shape[2]][1]
    clip = np.array(keypoints[..., :channels], dtype=np.float32)
    lost = (clip[..., 0] == 0) & (clip[..., 1] == 0) & (clip[..., -1] == 0)
    if keypoints.shape[3] > channels:
        scores = keypoints[..., channels]
    if _is_numeric(scores) and scores.shape == lost.shape:
        lost |= np.asarray(scores) <= 0
    clip[lost] = np.nan
    return clip


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
