import pickle
import tracemalloc

import numpy as np
import pytest

from benchmarks.ntu_files import body, clip_name
from fedgraph.config.data import DataConfig
from fedgraph.data.datasets import get_dataset
from fedgraph.data.federated import load_federated_data
from fedgraph.errors import InputError
from tests.data.datasets.ntu import copies

NAMES = [clip_name(performer=performer, action=action) for performer in (1, 3) for action in (1, 2, 3)]
CLIPS = copies.make_clips(NAMES)
PREPROCESSED = [copies.write_pyskl, copies.write_stgcn, copies.write_ctrgcn]


def load(path, **options):
    return load_federated_data(
        DataConfig("ntu60", str(path), **{"clients_by": "iid", "clients": 1, **options}), 0
    )


def flat_annotations():
    annotations = copies.annotations_of({name: 100 * clip[:, :, :17, :2] for name, clip in CLIPS.items()})
    return [each | {"keypoint_score": np.ones(each["keypoint"].shape[:3])} for each in annotations]


@pytest.mark.parametrize("write", [copies.write_folder, copies.write_zip, *PREPROCESSED])
def test_every_form_gives_the_same_clips_and_split(tmp_path, write):
    data = load(write(tmp_path, CLIPS))
    assert data.store.labels.tolist() == [0, 1, 2] * 2
    assert (data.clients[0].train.tolist(), data.clients[0].test.tolist()) == ([0, 1, 2], [3, 4, 5])
    for index, expected in enumerate(CLIPS.values()):
        assert data.store.clip(index).shape == expected.shape
        np.testing.assert_allclose(data.store.clip(index), expected, atol=2e-3)


@pytest.mark.parametrize("write", PREPROCESSED)
def test_ntu60_leaves_out_the_later_actions(tmp_path, write, caplog):
    assert len(load(write(tmp_path, CLIPS | {clip_name(18, action=61): CLIPS[NAMES[0]]})).store) == len(CLIPS)
    assert "left out of ntu60: 1" in caplog.text


@pytest.mark.parametrize("write", PREPROCESSED)
def test_a_clip_of_zeros_is_skipped(tmp_path, write):
    store = load(write(tmp_path, CLIPS | {NAMES[0]: np.zeros((1, 4, 25, 3))})).store
    assert [clip.reason for clip in store.skipped] == ["no frame has a person in it"]


@pytest.mark.parametrize("write", PREPROCESSED)
def test_a_cut_off_file_is_named(tmp_path, write):
    source = write(tmp_path, CLIPS)
    largest = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"{largest.name} is .* again"):
        load(source)


@pytest.mark.parametrize("write", PREPROCESSED)
def test_files_are_streamed(tmp_path, write):
    clip = np.stack([body(300), body(300, 1)])
    names = [clip_name(performer=p, action=a) for p in (1, 3) for a in range(1, 61)]
    config = DataConfig("ntu60", str(write(tmp_path, dict.fromkeys(names, clip))))
    dataset = get_dataset("ntu60")
    tracemalloc.start()
    store = dataset.open(config)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(store) == len(names)
    assert peak < len(names) * clip.nbytes / 5


def test_2d_pickles_have_coco_joints_and_lose_those_with_no_score(tmp_path):
    annotations = flat_annotations()
    annotations[0]["keypoint_score"][0, 1, 2] = 0
    data = load(copies.write_annotations(tmp_path, annotations))
    clip = data.store.clip(0)
    assert (data.layout.name, data.preprocess_defaults["normalise"]) == ("coco17", "scale")
    assert np.argwhere(np.isnan(clip[..., 0])).tolist() == [[0, 1, 2]]
    np.testing.assert_array_equal(clip[1, ..., :2], annotations[0]["keypoint"][1])


def test_17_joints_in_a_25_joint_layout_are_named_before_training(tmp_path):
    with pytest.raises(InputError, match="coco17"):
        load(copies.write_annotations(tmp_path, flat_annotations()), layout="ntu25")


def test_odd_annotations_are_skipped_with_their_reasons(tmp_path):
    first, second, third, *sound = copies.annotations_of(CLIPS | copies.make_clips([clip_name(action=9)]))
    odd = [first | {"keypoint": None}, second | {"label": 7}, third | {"frame_dir": "video"}]
    reasons = " ".join(
        clip.reason for clip in load(copies.write_annotations(tmp_path, odd + sound)).store.skipped
    )
    for reason in ("no `keypoint`", "its label is 7, but its name means 1", "not an NTU clip"):
        assert reason in reasons


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ([{"frame_dir": NAMES[0], "label": 0}], "holds no skeletons"),
        ("text", "not a PYSKL annotation file"),
        (copies.annotations_of({NAMES[0]: np.ones((1, 4, 18, 2))}), r"shape \(1, 4, 18, 2\)"),
    ],
)
def test_a_pickle_of_something_else_is_refused(tmp_path, annotations, message):
    with pytest.raises(InputError, match=message):
        load(copies.write_annotations(tmp_path, annotations))


def test_arrays_keep_the_joint_that_they_are_centred_on_and_lose_their_replays(tmp_path):
    centred = CLIPS[NAMES[1]] - CLIPS[NAMES[1]][:, :, 1:2]
    replayed = centred.take(range(300), axis=1, mode="wrap")
    store = load(copies.write_stgcn(tmp_path, CLIPS | {NAMES[0]: replayed})).store
    np.testing.assert_array_equal(store.clip(0), centred)
    assert store.subjects.tolist() == ["P001"] * 3 + ["P003"] * 3


def test_arrays_need_their_own_label_file(tmp_path):
    labels = copies.write_stgcn(tmp_path, CLIPS) / "val_label.pkl"
    labels.write_bytes(pickle.dumps((NAMES[:2], [0, 1])))
    with pytest.raises(InputError, match=r"val_data_joint\.npy has shape \(3, .* must be \(2, "):
        load(tmp_path)
    labels.unlink()
    with pytest.raises(InputError, match=r"needs its names and labels, .*val_label\.pkl"):
        load(tmp_path)


def test_a_ctrgcn_archive_has_no_subjects_whether_or_not_it_is_cached(tmp_path):
    archive = copies.write_ctrgcn(tmp_path, CLIPS)
    for _ in range(2):
        with pytest.raises(InputError, match=r"no subject or setup ids.*--clients-by iid or dirichlet"):
            load(archive, clients_by="subject")
        assert load(archive, clients_by=None).config.clients_by == "iid"


@pytest.mark.parametrize("empty", ["train", "test"])
def test_an_empty_side_of_a_ctrgcn_archive_is_named(tmp_path, empty):
    arrays = {}
    for side in ("train", "test"):
        count = 0 if side == empty else 2
        arrays |= {f"x_{side}": np.ones((count, 6, 150)), f"y_{side}": np.eye(60)[:count]}
    np.savez(tmp_path / "NTU60_CS.npz", **arrays)
    with pytest.raises(InputError, match=f"x_{empty} and y_{empty} in .* are empty"):
        load(tmp_path)


def test_another_npz_is_refused(tmp_path):
    np.savez(tmp_path / "joints.npz", joints=np.ones(3))
    with pytest.raises(InputError, match="not a CTR-GCN archive"):
        load(tmp_path)


def test_a_choice_between_files_is_never_silent(tmp_path, caplog):
    copies.write_pyskl(tmp_path, CLIPS)
    copies.write_ctrgcn(tmp_path, CLIPS)
    with pytest.raises(InputError, match=r"several data files: .*NTU60_CS\.npz, .*3danno\.pkl"):
        load(tmp_path)
    assert load(copies.write_folder(tmp_path, CLIPS)).store.sources[0].endswith(".skeleton")
    assert "Not read:" in caplog.text
