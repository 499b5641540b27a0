import numpy as np

from fedgraph.config.data import PreprocessConfig
from fedgraph.data.transforms.augment import shrink_motion
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.skeleton import get_layout


def raised_arms(count):
    clips = np.ones((count, 1, 3, 2, 3), dtype=np.float32)
    clips[:, :, 1] = 3
    return clips


def test_the_resting_pose_stays_and_the_reach_covers_the_stated_range():
    shrunk = shrink_motion(raised_arms(500), 0.6, np.random.default_rng(0))
    assert (shrunk[:, :, [0, 2]] == 1).all()
    factors = (shrunk[:, 0, 1, 0, 0] - 1) / 2
    np.testing.assert_allclose([factors.min(), factors.max()], [0.4, 1.2], atol=0.02)


def test_a_joint_missing_at_rest_is_left_alone():
    clips = raised_arms(1)
    clips[0, 0, 0, 1] = np.nan
    np.testing.assert_array_equal(
        shrink_motion(clips, 0.6, np.random.default_rng(0))[..., 1, :], clips[..., 1, :]
    )


def test_only_training_shrinks():
    clip = np.random.default_rng(0).normal(size=(1, 20, 25, 3)).astype(np.float32)
    plain, shrinking = (
        Preprocessor(PreprocessConfig(8, 1, shrink=most), get_layout("ntu25")) for most in (0, 0.9)
    )
    np.testing.assert_array_equal(plain(clip), shrinking(clip))
    assert not np.allclose(plain(clip, np.random.default_rng(1)), shrinking(clip, np.random.default_rng(1)))
