from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from fedgraph.config.data import NORMALISATIONS, SAMPLINGS, STREAMS, PreprocessConfig
from fedgraph.config.fields import build
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

NTU = get_layout("ntu25")
NAMELESS = replace(NTU, joints=tuple(f"j{index}" for index in range(25)))


def make_clip(persons=1, frames=8, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(persons, 1, 25, 3)) + rng.normal(0, 0.1, (persons, frames, 25, 3)) + 5).astype(
        "f4"
    )


def run(clip, layout=NTU, seed=None, **settings):
    config = build(PreprocessConfig, {"frames": 8, "persons": len(clip), **settings}, "preprocess.")
    return Preprocessor(config, layout)(clip, None if seed is None else np.random.default_rng(seed))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@given(
    st.sampled_from(NORMALISATIONS),
    st.sampled_from(SAMPLINGS),
    st.sampled_from(STREAMS),
    st.tuples(st.integers(1, 3), st.integers(1, 30)),
    st.sampled_from([0, 0.3, 0.99]),
    st.sampled_from([0, 1, 1e6]),
    st.booleans(),
)
def test_any_clip_becomes_finite_and_is_left_unchanged(normalise, sampling, stream, shape, lost, unit, alone):
    clip = make_clip(*shape) * unit
    missing = np.random.default_rng(0).random(clip.shape[:3]) < lost
    missing[0, -1, 7] = False
    clip[missing] = np.nan
    before = clip.copy()
    settings = {"normalise": normalise, "sampling": sampling, "stream": stream, "per_person": alone}
    for seed in (None, 0):
        with np.errstate(all="raise"):
            result = run(clip, seed=seed, persons=2, noise=0.01, mirror=0.5, **settings)
        assert (result.shape, result.dtype) == ((2, 8, 25, 3), np.float32)
        assert np.isfinite(result).all()
        assert len(clip) > 1 or not result[1].any()
    np.testing.assert_array_equal(clip, before)


@pytest.mark.parametrize("layout", [NTU, NAMELESS])
@pytest.mark.parametrize(("up", "turn"), [("-y", ("z", 180)), ("z", ("x", 90)), ("-x", ("z", 90))])
def test_pixels_with_another_axis_up_look_like_metres(layout, up, turn):
    clip = make_clip(2)
    other = clip @ Rotation.from_euler(*turn, degrees=True).as_matrix().T * 300 + 40
    assert_close(run(other, replace(layout, up=up), seed=1), run(clip, layout, seed=1))


def test_centring_subtracts_the_first_persons_spine_in_its_first_frame():
    clip = make_clip(2)
    clip[0, 0] = np.nan
    assert_close(run(clip, normalise="centre")[1], clip[1] - clip[0, 1, 1])


def test_view_alignment_is_one_rigid_map_fixed_by_the_first_frame():
    clip = make_clip(2)
    aligned = run(clip, normalise="view")
    first = aligned[0, 0]
    assert_close(first[[0, 20]], [[0, 0, 0], [0, 0, 1]])
    assert first[5, 0] > 0
    assert_close(first[5, 1], 0)
    torso = np.linalg.norm(clip[0, 0, 20] - clip[0, 0, 0])
    _, residual = Rotation.align_vectors(
        aligned.reshape(-1, 3), (clip - clip[0, 0, 0]).reshape(-1, 3) / torso
    )
    assert residual < 0.05


def test_facing_removes_the_camera_angle():
    clip = make_clip(frames=1)
    turned = clip @ Rotation.from_euler("y", 1.0).as_matrix()
    facing = run(clip, normalise="facing")
    assert_close(run(turned, normalise="facing"), facing)
    assert_close(facing[..., 8, 2], facing[..., 4, 2])
    assert_close(facing[..., 1], run(clip)[..., 1])


def test_each_person_can_be_normalised_alone():
    clip = make_clip()
    pair = run(np.concatenate([clip, clip * 3 + 50]), per_person=True)
    assert_close(pair[1], pair[0])


def test_a_missing_joint_is_not_the_origin():
    clip = make_clip()
    clip[0, 3:5, 7] = clip[0, :, 15] = np.nan
    joints = run(clip, normalise="none")[0]
    assert_close(joints[3:5, 7], clip[0, [2, 2], 7])
    assert_close(joints[:, 15], joints[:, 14])
    assert not run(clip, stream="bone")[0, 3:5, 7].any()
    assert not run(clip, stream="motion")[0, 2:5, 7].any()
    assert_close(run(clip)[0, :, :7], run(make_clip())[0, :, :7])


def test_a_clip_without_root_or_hips_is_still_centred_and_scaled():
    clip = make_clip()
    clip[:, :, [0, 1]] = np.nan
    assert_close(run(clip * 200 + 900), run(clip))


def test_empty_frames_are_dropped():
    clip = make_clip()
    assert_close(run(np.insert(clip, [0, 3, 3, 8], np.nan, axis=1)), run(clip))


def test_streams():
    clip = make_clip()
    joint, bone, motion, both = (run(clip, normalise="none", stream=stream)[0] for stream in STREAMS)
    assert_close(joint, clip[0])
    assert_close(bone[:, 6], joint[:, 6] - joint[:, 5])
    assert_close(motion[:-1], joint[1:] - joint[:-1])
    assert_close(both[:-1], bone[1:] - bone[:-1])
    assert not bone[:, NTU.root].any()
    assert not motion[-1].any()


def test_stgat_takes_motion_before_sampling_and_freqmixformer_after():
    clip = np.broadcast_to(np.arange(80.0).reshape(1, -1, 1, 1), (1, 80, 25, 3))
    assert_close(run(clip, normalise="none", stream="motion", sampling="stgat"), 1)
    assert_close(run(clip, normalise="none", stream="motion", sampling="freqmixformer")[:, :-1], 76 / 8)


def test_training_turns_a_clip_a_little_and_never_mirrors_it():
    clip = make_clip(frames=1)
    plain = run(clip)[0, 0]
    for seed in range(10):
        turn, residual = Rotation.align_vectors(run(clip, seed=seed, scale=0)[0, 0], plain)
        assert residual < 0.02
        assert 0 < np.abs(turn.as_euler("xyz")).max() <= 0.3


def test_noise_scale_and_mirror_do_what_they_say():
    clip = make_clip(frames=1)
    plain, still = run(clip), {"seed": 0, "rotation": 0, "scale": 0}
    assert_close(run(clip, **still), plain)
    assert (run(clip, **still, noise=0.1) - plain).std() == pytest.approx(0.1, rel=0.15)
    assert_close(run(clip, **still, mirror=1)[..., 6, :], plain[..., 10, :] * (-1, 1, 1))
    stretch = run(clip, seed=0, rotation=0, scale=0.2)[0, 0, 5] / plain[0, 0, 5]
    assert 0.01 < np.abs(stretch - 1).max() <= 0.2


def test_a_flat_clip_stays_flat_in_training():
    clip = make_clip()
    flat = run(clip * (1, 1, 0), seed=0, noise=0.1)
    assert not flat[..., 2].any()
    assert_close(run(clip, seed=0, noise=0.1, flat=True), flat)


def test_a_clip_is_the_same_alone_and_in_a_batch():
    clips = [make_clip(1, 5, seed=1), make_clip(2, 30, seed=2)]
    clips[0][0, :, 3] = np.nan
    preprocessor = Preprocessor(PreprocessConfig(frames=8, persons=2), NTU)
    np.testing.assert_array_equal(preprocessor.batch(clips), [preprocessor(clip) for clip in clips])


@pytest.mark.parametrize(
    ("layout", "settings", "message"),
    [
        (NAMELESS, {"normalise": "view"}, "needs a joint called pelvis, or left_hip and right_hip"),
        (NAMELESS, {"mirror": 0.5}, "needs joints called left_"),
        (NTU, {"stream": "bones"}, "Did you mean 'bone'"),
        (NTU, {"frames": 0}, "preprocess.frames. must be between 1 and"),
        (Layout("pair", ("a", "b"), ((0, 1),), 0), {}, "layout 'pair'"),
    ],
)
def test_what_cannot_work_is_refused(layout, settings, message):
    with pytest.raises(InputError, match=message):
        run(make_clip(), layout, **settings)
