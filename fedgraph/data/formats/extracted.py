"""What `fedgraph data extract` writes: a `.npy` file of joints, followed by a description of the video.

The description is JSON in a second array. `numpy.load` reads the first array and ignores it, and unlike a
file beside the skeleton, it cannot be left behind when the skeleton is copied.
"""

import io
import json
from dataclasses import replace
from typing import IO, Any

import numpy as np

from fedgraph.data.formats.common.numpy_files import read_array
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.joint_array import read_joint_array
from fedgraph.data.recording import Recording
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout

NAME = "Extracted video"
LAYOUT = "mediapipe33"

_MARK = b'{"fedgraph_extract": '


def recognises(source: Source) -> bool:
    return source.is_one_file and source.suffix == ".npy" and _MARK in source.content


def read(source: Source) -> Recording:
    joints, description = read_extracted(source.content, source.name)
    own = get_layout(LAYOUT)
    declared = [layout for layout in source.declared if layout.num_joints == own.num_joints]
    recording = read_joint_array(joints, source.name, declared or [own])
    fps, width, height = (description.get(key) for key in ("fps", "width", "height"))
    if not (_is_positive(width) and _is_positive(height) and (fps is None or _is_positive(fps))):
        raise _damaged(source.name)
    return replace(recording, fps=fps, size=(description["width"], description["height"]))


def read_extracted(content: bytes, name: object) -> tuple[np.ndarray, dict[str, Any]]:
    """The joints and the description, which is empty in a file of release 0.1."""
    stream = io.BytesIO(content)
    joints = read_array(stream, len(content), name)
    if content.find(_MARK, stream.tell()) < 0:
        return joints, {}
    try:
        return joints, dict(json.loads(read_array(stream, len(content), name).item())["fedgraph_extract"])
    except (InputError, ValueError, TypeError, KeyError, RecursionError):
        raise _damaged(name) from None


def write_extracted(stream: IO[bytes], joints: np.ndarray, description: dict[str, Any] | None) -> None:
    np.save(stream, joints)
    if description:
        np.save(stream, np.array(json.dumps({"fedgraph_extract": description}).encode()))


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < 1e6


def _damaged(name: object) -> InputError:
    return InputError(
        f"{name} has a damaged record of its video's frame rate and size. "
        "Copy it again, or delete it and extract the video again."
    )
