"""Sentinels and spikes become missing joints, and real movement does not."""

import numpy as np
import pytest

from fedgraph.data.body.outliers import find_outliers, remove_outliers
from fedgraph.data.formats.detection import read_array
from fedgraph.skeleton import get_layout
from tests.data.bodies import in_camera, in_pixels, only
from tests.data.recordings import assert_same

KINECT = in_camera("ntu25", 20)
FAULTS = {
    "a sentinel": (np.s_[8:11, 6], -9999),
    "in one coordinate": (np.s_[8, 6, 1], 99999),
    "in every frame": (np.s_[:, 6], -999),
    "in one coordinate of every frame": (np.s_[:, 6, 2], 12345),
    "in both legs throughout": (np.s_[:, 12:20], -1),
    "in most joints": (np.s_[:, 8:], 9999),
    "in whole frames": (np.s_[:12], -9999),
    "the largest float": (np.s_[3, 0], 3.4e38),
    "a spike of 2 m": (np.s_[8, 10, 0], -2.1),
    "a long spike of 4 m": (np.s_[5:12, 10, 2], 6.5),
    "a spike in the first frame": (np.s_[0, 3, 1], 4),
    "a jump of the whole body": (np.s_[8, :, 2], 40),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_fault_is_a_missing_joint_and_the_warning_names_the_clip(fault, unit):
    where, value = FAULTS[fault]
    poses, marks = KINECT * unit, np.zeros(KINECT.shape, bool)
    poses[where], marks[where] = value * (unit if 1 < abs(value) < 100 or value == 12345 else 1), True
    recording = read_array(poses, "north/c7.npy", [get_layout("ntu25")])
    (notice,) = recording.notices
    assert (notice.kind, notice.path) == ("outlier", "north/c7.npy")
    assert notice.message.startswith("north/c7.npy")
    expected = np.where(marks.any(axis=2, keepdims=True), np.nan, KINECT)
    assert_same(recording.coordinates[0] / unit, expected)


def test_a_frame_in_other_units_is_missing():
    poses = KINECT.copy()
    poses[7] *= 1000
    assert find_outliers(poses).all(axis=1).tolist() == [frame == 7 for frame in range(20)]


def test_minus_one_is_missing_in_pixels_and_999_is_a_pixel():
    poses = in_pixels("coco17", centre=999)[..., :2]
    poses[2, 9] = -1
    clip, (notice,) = remove_outliers(poses[None], "c")
    assert np.argwhere(np.isnan(clip[0, ..., 0])).tolist() == [[2, 9]]
    assert "See frame 2." in notice.message


def test_real_movement_is_left_alone():
    walking = in_pixels("coco17", 40) + np.linspace(0, 1, 40)[:, None, None] * (3000, 0, 0)
    approaching = in_pixels("coco17", 40) * np.geomspace(0.1, 1, 40)[:, None, None]
    entering = in_pixels("coco17", 40)
    entering[:30] = only(entering[:30], "coco17", "nose", "eye", "ear", "shoulder")
    noise = np.random.default_rng(0).normal(size=(200, 33, 3))
    for poses in (walking, approaching, entering, noise, KINECT - KINECT[:, :1], KINECT[:1], KINECT * np.nan):
        clip = poses[None]
        assert remove_outliers(clip, "c")[0] is clip
