"""The tensor operations give what the transforms give."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from fedgraph.config.data import NORMALISATIONS, SAMPLINGS, STREAMS, PreprocessConfig
from fedgraph.data.formats.common.points import as_points
from fedgraph.data.formats.common.zeros import unseen_zeros
from fedgraph.data.recording import Recording
from fedgraph.data.transforms import sampling, streams
from fedgraph.data.transforms.gaps import MAX_GAP
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.export.preprocessing import sampling as tensor_sampling
from fedgraph.export.preprocessing import streams as tensor_streams
from fedgraph.export.preprocessing.gaps import mark_missing
from fedgraph.export.preprocessing.preprocess import TensorPreprocessor
from fedgraph.export.selfcheck import trial_clips
from fedgraph.skeleton import Layout, get_layout
from tests.export.clips import awkward_clips

# Two parts, a ring, and no joint with a name that normalisation looks for.
ODD = Layout("odd", tuple("abcdefgh"), ((0, 1), (1, 2), (2, 3), (3, 0), (1, 4), (5, 6)), root=2, up="z")
SETTINGS = [
    *({"normalise": mode, "per_person": each} for mode, each in product(NORMALISATIONS, (False, True))),
    *({"sampling": sampler, "stream": stream} for sampler, stream in product(SAMPLINGS, STREAMS)),
    *({"sampling": sampler, "crops": 3} for sampler in SAMPLINGS),
    {"stream": "motion", "crops": 2},
    {"flat": True, "normalise": "view"},
    {"persons": 1, "frames": 1},
    {"persons": 5},
]


def assert_same(layout, settings, max_gap=MAX_GAP):
    preprocessor = Preprocessor(PreprocessConfig(**{"frames": 16, "persons": 2} | settings), layout)
    module = TensorPreprocessor(preprocessor, max_gap)
    for name, clip in [*trial_clips(layout, 0.5), *awkward_clips(layout)]:
        recording = replace(Recording.of_clip(clip, layout, name), max_gap=max_gap)
        read = recording.clip(recording.span())
        expected = [preprocessor.batch([read], crop=crop)[0] for crop in range(preprocessor.config.crops)]
        found, is_somebody = module(torch.from_numpy(clip))
        np.testing.assert_allclose(found.numpy(), np.stack(expected), rtol=1e-4, atol=1e-4, err_msg=name)
        assert is_somebody


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(map(str, settings.values())))
def test_every_setting(settings):
    assert_same(get_layout("ntu25"), settings)


@pytest.mark.parametrize(("layout", "mode"), [("coco17", "facing"), ("coco17", "view"), (ODD, "scale")])
def test_other_layouts(layout, mode):
    assert_same(get_layout(layout), {"normalise": mode})


def test_gaps_stay_where_the_data_set_leaves_them():
    assert_same(get_layout("ntu25"), {}, max_gap=0)


@pytest.mark.parametrize("name", SAMPLINGS)
def test_positions_are_the_same_to_the_last_bit(name):
    for length, frames in product([*range(1, 130), 1001, 99_999], (7, 32)):
        found = tensor_sampling.SAMPLERS[name](torch.tensor(length).double(), frames)
        assert found.tolist() == sampling.SAMPLERS[name](length, frames, None).tolist()


@pytest.mark.parametrize("layout", ["ntu25", "mediapipe33", ODD])
def test_joints_that_are_never_seen_get_the_same_stand_ins(layout):
    layout, rng = get_layout(layout), np.random.default_rng(0)
    poses = rng.normal(size=(500, 1, layout.num_joints, 3))
    poses[rng.random(poses.shape[:3]) < rng.random((500, 1, 1))] = np.nan
    found = tensor_streams.place_missing_joints(
        torch.from_numpy(poses), tensor_streams.stand_in_ranks(layout)
    )
    np.testing.assert_array_equal(found.numpy(), streams.place_missing_joints(poses, layout))


def test_zeros_and_infinities_are_missing_as_in_an_array_that_is_read():
    clip = np.random.default_rng(0).normal(size=(5, 6, 8, 3)).astype(np.float32)
    clip[1] += 20
    clip[:3, :, 2] = clip[2, :, 3] = clip[0, 4] = clip[3] = clip[4, 1, 1] = 0
    clip[4, 2, 5, 1], clip[4, 3, 6, 2] = np.inf, np.nan
    expected = as_points(clip, keep_zeros=True)
    for person in expected:
        person[unseen_zeros(person)] = np.nan
    assert (expected[0, 0, 2] == 0).all(), "the joint that a person was centred on stays"
    np.testing.assert_array_equal(mark_missing(torch.from_numpy(clip)).numpy(), expected)
