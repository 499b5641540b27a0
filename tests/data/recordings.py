"""One movement, written as each pose tool would write it."""

import io
import json

import numpy as np

from fedgraph.data.formats.detection import read_path
from fedgraph.skeleton import get_layout
from tests.data.bodies import person
from tests.data.stores import write_files


def movement(layout="ntu25", frames=6, seed=0):
    """(frames, joints, 3) with four decimals: a person along the layout's up axis, with noise."""
    poses = person(layout, frames, swing=0.2) * ((-1, -1, 1) if get_layout(layout).up == "-y" else 1)
    return (poses + 3 + np.random.default_rng(seed).normal(0, 0.01, poses.shape)).round(4)


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def table(rows, separator=",", mark="."):
    def cell(value):
        return value if isinstance(value, str) else "" if np.isnan(value) else str(value).replace(".", mark)

    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def kinect_rows(clip):
    return clip.reshape(len(clip), -1).tolist()


def wide_rows(clip, joints=None):
    joints = joints or [f"L{joint}" for joint in range(clip.shape[1])]
    header = ["frame", *(f"{joint}_{axis}" for joint in joints for axis in "xyz"[: clip.shape[2]])]
    return [header, *([frame, *row] for frame, row in enumerate(kinect_rows(clip)))]


def long_rows(clip):
    rows = [
        [frame / 32, joint, *point, 0.9]
        for frame, pose in enumerate(clip.tolist())
        for joint, point in enumerate(pose)
    ]
    return [["timestamp", "landmark_id", "x", "y", "z", "visibility"], *rows]


def openpose_files(folder, frames, key="pose_keypoints_2d"):
    """`frames` holds each frame's people, as (joints, 2 or 3). NaN is written as OpenPose writes it."""

    def entry(pose):
        points = np.c_[pose[:, :2], np.full(len(pose), 0.8)]
        points[np.isnan(pose[:, 0])] = 0
        return {"person_id": [-1], key: points.ravel().tolist(), "pose_keypoints_3d": []}

    return {
        f"{folder}/video_{number:012}_keypoints.json": json.dumps({"people": [*map(entry, people)]}).encode()
        for number, people in enumerate(frames)
    }


def read(folder, files, *layouts):
    """The recording that `files` make up, and its whole clip."""
    write_files(folder, {name: c.encode() if isinstance(c, str) else c for name, c in files.items()})
    recording = read_path(folder / next(iter(files)).partition("/")[0], [*map(get_layout, layouts)])
    return recording, recording.clip(recording.span())


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def kinds(recording):
    return [notice.kind for notice in recording.notices]
