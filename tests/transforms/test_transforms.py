"""The public transforms, against the preprocessor that training uses."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import AddSelfLoops, Constant, Distance

import fedgraph.transforms as T
from fedgraph.config.data import NORMALISATIONS, SAMPLINGS, STREAMS, PreprocessConfig
from fedgraph.data import SkeletonGraph, read_recording
from fedgraph.data.graph import dense_clips
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.transforms.base import generator
from tests.data.bodies import in_camera, in_pixels
from tests.data.recordings import movement
from tests.models.clips import chain

STREAM_STEPS = dict(zip(STREAMS, [[], [T.Bones()], [T.Motion()], [T.Bones(), T.Motion()]], strict=True))
AUGMENTATIONS = [
    T.RandomRotation(),
    T.RandomStretch(),
    T.RandomTurn(),
    T.RandomShrink(),
    T.RandomBoneJitter(),
    T.RandomNoise(),
    T.RandomMirror(1),
]
each_augmentation = pytest.mark.parametrize("augmentation", AUGMENTATIONS, ids=repr)


def with_gaps():
    """Two persons. Joints are lost for a while or throughout, and the first frames are empty."""
    clip = np.stack([in_camera("ntu25", 40), 0.7 * in_camera("ntu25", 40, swing=-0.5) + 1]).astype(np.float32)
    clip[:, :3] = clip[1, 25:] = clip[0, 10:22, 6] = clip[0, :, 11] = np.nan
    return clip


def graph(clip=None, layout="ntu25"):
    return SkeletonGraph.from_array(with_gaps() if clip is None else clip, layout, y=2)


def values(data):
    return dense_clips(data)[0].numpy()


def of_training(clip, rng=None, layout="ntu25", **settings):
    return Preprocessor(PreprocessConfig(frames=8, persons=3, **settings), get_layout(layout))(clip, rng)


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_composed_steps_give_what_evaluation_sees(sampling, stream):
    steps = [T.SampleFrames(8, sampling), *STREAM_STEPS[stream]]
    # STGAT takes its motion before it samples.
    steps = [*steps[1:], steps[0]] if sampling == "stgat" else steps
    actual = T.Compose([T.Normalise(), T.KeepPersons(3), *steps])(graph())
    expected = of_training(with_gaps(), sampling=sampling, stream=stream)
    np.testing.assert_allclose(values(actual), expected, atol=1e-5)
    assert torch.equal(actual.edge_index, graph(expected).edge_index)
    assert actual.y.tolist() == [2]


@pytest.mark.parametrize(("per_person", "flat"), [(False, False), (True, True)])
@pytest.mark.parametrize("mode", NORMALISATIONS)
def test_each_normalisation_is_that_of_training(mode, per_person, flat):
    steps = [*[T.DropDepth()] * flat, T.Normalise(mode, per_person), T.SampleFrames(8), T.KeepPersons(3)]
    expected = of_training(with_gaps(), normalise=mode, per_person=per_person, flat=flat)
    np.testing.assert_allclose(values(T.Compose(steps)(graph())), expected, atol=1e-5)


@pytest.mark.parametrize("training", [False, True])
def test_preprocess_is_training_to_the_last_bit(training):
    settings = {"turn": 1, "shrink": 0.3, "bone_jitter": 0.1, "noise": 0.1, "mirror": 0.5, "stream": "bone"}
    torch.manual_seed(0)
    actual = T.Preprocess(settings, frames=8, persons=3, training=training)(graph())
    torch.manual_seed(0)
    assert np.array_equal(
        values(actual), of_training(with_gaps(), generator() if training else None, **settings)
    )


@pytest.mark.parametrize("transform", [*AUGMENTATIONS[:-1], T.SampleFrames(8, training=True)], ids=repr)
def test_chance_follows_torchs_seed(transform):
    clip = graph(with_gaps()[:, 3:])
    torch.manual_seed(0)
    first, second = transform(clip).x, transform(clip).x
    torch.manual_seed(0)
    assert torch.equal(transform(clip).x, first)
    assert not torch.equal(second, first)


@each_augmentation
def test_an_augmentation_leaves_its_input_and_absent_persons_alone(augmentation):
    before = T.Compose([T.Normalise(), T.SampleFrames(8), T.KeepPersons(3)])(graph())
    kept = before.x.clone()
    after = augmentation(before)
    assert torch.equal(before.x, kept)
    assert after.x.dtype == torch.float32
    assert after.x.isfinite().all()
    assert not torch.equal(after.x, kept)
    assert not values(after)[2].any()
    assert after.missing.sum() == before.missing.sum()


@each_augmentation
def test_a_2d_clip_stays_flat(augmentation):
    flat = augmentation(T.Normalise()(graph(in_pixels("coco17"), "coco17")))
    assert flat.x[:, :2].any()
    assert not flat.x[:, 2].any()


@pytest.mark.parametrize(("mode", "vertical"), [("scale", 1), ("view", 2)])
def test_a_turn_is_about_the_vertical_of_the_normalised_clip(mode, vertical):
    before = T.Normalise(mode)(graph())
    after = T.RandomTurn(3)(before)
    torch.testing.assert_close(after.x[:, vertical], before.x[:, vertical])
    torch.testing.assert_close(after.x.norm(dim=1), before.x.norm(dim=1))


def test_a_clip_is_turned_upright_only_once():
    once = T.Normalise()(graph(in_pixels("coco17"), "coco17"))
    torch.testing.assert_close(T.Normalise()(once).x, once.x)


def test_missing_joints_are_marked_and_a_person_of_zeros_is_absent():
    clip = with_gaps()
    clip[1] = 0
    result = T.Normalise()(graph(clip))
    missing = result.missing.view(2, 40, 25)
    assert np.array_equal(missing[0], np.isnan(clip[0, ..., 0]))
    assert missing[1].all()
    assert not values(result)[1].any()


def test_a_recordings_short_gaps_are_filled_by_its_clip_and_by_no_transform(tmp_path):
    clip = movement("ntu25")
    clip[2:4, 6] = np.nan
    np.save(tmp_path / "clip.npy", clip)
    recording = read_recording(tmp_path / "clip.npy", "ntu25")
    raw, filled = (
        T.Normalise()(SkeletonGraph.from_array(values, recording.layout))
        for values in (recording.coordinates, recording.clip(recording.span()))
    )
    assert (raw.missing.sum(), filled.missing.sum()) == (2, 0)


def test_a_graph_keeps_its_layout_through_a_batch_and_a_file(tmp_path):
    torch.save(Batch.from_data_list([graph(), graph()])[1], tmp_path / "graph.pt")
    stored, named = torch.load(tmp_path / "graph.pt", weights_only=False), Data(**graph().to_dict())
    named.layout = "ntu25"
    for data in (stored, named):
        assert torch.equal(T.Normalise()(data).x, T.Normalise()(graph()).x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: T.Normalise("center"), "Did you mean 'centre'"),
        (lambda: T.SampleFrames(0), "'frames' must be between 1"),
        (lambda: T.SampleFrames(None), "'frames' cannot be None"),
        (lambda: T.RandomRotation(15), "'rotation' must be between 0 and 3.14"),
        (lambda: T.Preprocess(), "how many frames"),
        (lambda: T.Preprocess(frames=8, normalize="view"), "Did you mean 'normalise'"),
        (lambda: T.Normalise()(with_gaps()), "not a ndarray"),
        (lambda: T.Normalise()(Batch.from_data_list([graph()])), "not a batch"),
        (lambda: T.Normalise()(Data(**graph().to_dict())), "graph.layout = "),
        (lambda: T.Normalise()(Constant()(graph())), "add other features"),
        (lambda: T.Normalise()(T.Bones()(graph())), "cannot work on the bone stream"),
        (lambda: T.SampleFrames(8)(AddSelfLoops()(graph())), "lose its own edge_index"),
        (lambda: T.SampleFrames(8)(Distance()(T.Normalise()(graph()))), "lose its own edge_attr"),
        (lambda: T.SampleFrames(8)(graph(with_gaps()[:, :3])), "no frame with a person"),
        (lambda: T.RandomMirror()(graph(layout=chain(25))), "left_… and right_…"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
