import numpy as np
import torch

from fedgraph.data.batching import collate
from fedgraph.models.linear import MotionLinear
from fedgraph.skeleton import get_layout

LAYOUT = get_layout("coco17")
CLIPS = np.random.default_rng(0).normal(size=(4, 1, 8, 17, 3)).astype(np.float32)


def features(clips):
    return MotionLinear(LAYOUT, 3).features(collate(np.ascontiguousarray(clips), LAYOUT))


def test_features_have_one_length_and_ignore_place_size_other_clips_and_absent_persons():
    expected = features(CLIPS)
    torch.testing.assert_close(expected.norm(dim=1), torch.full((4,), 8.0))
    torch.testing.assert_close(features(3 * CLIPS + 2), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(features(CLIPS[2:3]), expected[2:3])
    torch.testing.assert_close(features(np.concatenate([CLIPS, 0 * CLIPS], axis=1)), expected)


def test_the_direction_of_a_movement_counts():
    assert (features(CLIPS) - features(-CLIPS)).norm(dim=1).min() > 1


def test_a_single_frame_gives_zeros():
    assert not features(CLIPS[:, :, :1]).any()
