import numpy as np
import pytest

from fedgraph.config.data import PreprocessConfig
from fedgraph.data.transforms.augment import jitter_bones
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.data.transforms.sampling import crop_range, random
from fedgraph.data.transforms.streams import bones
from fedgraph.skeleton import get_layout

LAYOUT = get_layout("ntu25")
POSE = np.random.default_rng(0).normal(size=(1, 1, 25, 3)).astype(np.float32)


def preprocessor(**settings):
    return Preprocessor(PreprocessConfig(frames=4, persons=1, rotation=0, scale=0, **settings), LAYOUT)


@pytest.mark.parametrize(("normalise", "vertical"), [("none", 1), ("scale", 1), ("view", 2)])
def test_a_turn_keeps_heights_and_distances(normalise, vertical):
    steps = preprocessor(turn=1.0, normalise=normalise)
    plain, turned = steps(POSE), steps(POSE, np.random.default_rng(0))
    np.testing.assert_allclose(turned[..., vertical], plain[..., vertical], atol=1e-5)
    np.testing.assert_allclose(*(np.linalg.norm(each, axis=-1) for each in (turned, plain)), atol=1e-5)
    assert np.abs(turned - plain).max() > 0.1


def test_a_2d_clip_is_not_turned_and_stays_flat():
    rng = np.random.default_rng(0)
    steps = preprocessor(turn=1.0, flat=True)
    np.testing.assert_allclose(steps(POSE, rng), steps(POSE), atol=1e-6)
    assert not preprocessor(bone_jitter=0.2, flat=True)(POSE, rng)[..., 2].any()


def test_each_bone_gets_one_linear_map_for_the_whole_clip():
    clip = np.random.default_rng(1).normal(size=(1, 1, 8, 25, 3)).astype(np.float32)
    jittered = jitter_bones(clip, LAYOUT, 0.1, np.random.default_rng(0))
    before, after = (bones(each, LAYOUT)[0, 0] for each in (clip, jittered))
    changes = []
    for joint in np.flatnonzero(np.array(LAYOUT.parents) >= 0):
        matrix = np.linalg.lstsq(before[:, joint], after[:, joint], rcond=None)[0]
        np.testing.assert_allclose(before[:, joint] @ matrix, after[:, joint], atol=1e-4)
        changes.append(matrix - np.eye(3))
    assert np.std(changes) == pytest.approx(0.1, rel=0.2)


def test_a_missing_joint_does_not_spread_along_its_limb():
    clip = POSE[None].copy()
    clip[..., LAYOUT.indices(["left_elbow"]), :] = np.nan
    assert (np.isnan(jitter_bones(clip, LAYOUT, 0.1, np.random.default_rng(0))) == np.isnan(clip)).all()


@pytest.mark.parametrize("length", [1, 2, 7, 300])
def test_random_frames_are_in_order_and_inside_the_clip(length):
    rng = np.random.default_rng(0)
    draws = np.stack([random(length, 16, rng) for _ in range(200)])
    assert (np.diff(draws) >= 0).all()
    assert 0 <= draws.min() <= draws.max() <= length - 1
    assert np.abs(draws.mean(axis=0) - random(length, 16, None)).max() < 0.1 + 0.03 * length
    assert length == 1 or draws[:, 8].std() > 0.05 * (length - 1)


def test_crops_run_from_the_start_to_the_end():
    assert [crop_range(100, crop, 3) for crop in range(3)] == [slice(0, 90), slice(5, 95), slice(10, 100)]
    clip = np.random.default_rng(1).normal(size=(1, 100, 25, 3)).astype(np.float32)
    steps = preprocessor(crops=3, normalise="none")
    np.testing.assert_array_equal(steps.batch([clip], crop=2)[0], steps(clip[:, 10:]))
