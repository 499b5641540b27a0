import json
import lzma

import numpy as np
import pytest

from benchmarks.ntu_files import FIRST_ID, body, clip_name, frames_of, skeleton_file
from fedgraph.config.data import DataConfig, PreprocessConfig
from fedgraph.data.datasets import get_dataset
from fedgraph.data.datasets.ntu.classes import CLASSES
from fedgraph.data.datasets.ntu.names import ClipName
from fedgraph.data.federated import load_federated_data
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from tests.data.datasets.ntu.copies import make_clips, write_folder, write_zip

# Performers 1 and 2 train under X-Sub, and 3 does not.
NAMES = [clip_name(s, c, p, 1, a) for s in (1, 2) for c in (1, 2) for p in (1, 2, 3) for a in (1, 60)]
CLIPS = make_clips(NAMES)
LATER_CLIPS = make_clips([clip_name(18, 1, 45, 1, 61), clip_name(19, 1, 41, 1, 120)])


def load(path, dataset="ntu60", **options):
    return load_federated_data(DataConfig(dataset, str(path), **options), seed=0)


def preprocessor(data, **options):
    return Preprocessor(PreprocessConfig(**options).resolved(data.preprocess_defaults), data.layout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("ntu"), CLIPS)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("P001", 8, 0), ("P002", 8, 0), ("P003", 0, 8)]),
        ({"split": "xview"}, [("P001", 4, 4), ("P002", 4, 4), ("P003", 4, 4)]),
        ({"split": "xsetup"}, [("S002", 12, 0), ("S001", 0, 12)]),
        ({"clients_by": "setup"}, [("S001", 8, 4), ("S002", 8, 4)]),
        (
            {"split": "xsetup", "clients_by": "subject-setup"},
            [(f"P00{p}-S002", 4, 0) for p in (1, 2, 3)] + [(f"P00{p}-S001", 0, 4) for p in (1, 2, 3)],
        ),
    ],
)
def test_protocols_and_clients_of_a_partial_copy(folder, caplog, options, expected):
    data = load(folder, **options)
    assert [(client.name, len(client.train), len(client.test)) for client in data.clients] == expected
    assert len(data.classes) == 60
    assert "24 usable clips, and published results use 56,578" in caplog.text


def test_a_random_split_keeps_the_views_of_a_performance_together(folder):
    data = load(folder, split="random", clients_by="iid", clients=1)
    performances = np.array([name[:4] + name[8:] for name in NAMES])
    assert not set(performances[data.clients[0].train]) & set(performances[data.clients[0].test])


def test_the_two_zips_serve_both_data_sets(folder, tmp_path, caplog):
    write_zip(tmp_path, CLIPS)
    write_zip(tmp_path, LATER_CLIPS, "nturgbd_skeletons_s018_to_s032.zip")
    assert load(tmp_path).store.fingerprint == load(folder).store.fingerprint
    assert "left out of ntu60: 2" in caplog.text
    assert load(tmp_path, "ntu120").store.labels[-2:].tolist() == [60, 119]


def test_a_clip_held_twice_counts_once_and_a_readable_copy_is_used(tmp_path, caplog):
    write_zip(tmp_path, CLIPS)
    (write_folder(tmp_path / "a", CLIPS) / f"{NAMES[0]}.skeleton").write_text("5\n1\n")
    (tmp_path / f"{NAMES[1]}.skeleton").write_text("5\n1\n")
    store = load(tmp_path).store
    assert (len(store), store.skipped) == (len(CLIPS), [])
    assert "Second copies" in caplog.text
    assert f"Another copy replaces {tmp_path / NAMES[1]}" in caplog.text


def test_unusable_clips_are_reported_without_a_side_file(tmp_path, cli):
    unusable = {clip_name(action=7): "2\n0\n0\n", clip_name(action=8): "2\n1\n", "notes": "2\n0\n0\n"}
    for name, text in unusable.items():
        (write_folder(tmp_path, CLIPS) / f"{name}.skeleton").write_text(text)
    result = cli("data", "info", "--dataset", "ntu60", "--data", tmp_path, "--json")
    info = json.loads(result.stdout)
    reasons = {entry["path"]: entry["reason"] for entry in info["skipped"]}
    assert info["clips"] == len(CLIPS)
    for name, reason in zip(unusable, ("has a body", "cut off", "not an NTU clip"), strict=True):
        assert reason in reasons[f"{tmp_path / name}.skeleton"]


def test_the_sensors_faults_give_finite_input(tmp_path):
    poses = body(6)
    poses[0, 0], poses[1, 20], poses[2] = np.nan, 0, 0
    frames = [
        {},
        *frames_of(poses[None]),
        dict(enumerate([body(1, x=x)[0] for x in (0, 2, 4)], FIRST_ID + 5)),
    ]
    (write_folder(tmp_path, CLIPS) / f"{NAMES[0]}.skeleton").write_bytes(skeleton_file(frames))
    data = load(tmp_path)
    clip = preprocessor(data, frames=8)(data.store.clip(0))
    assert not data.store.skipped
    assert np.isfinite(clip).all()
    assert clip.any()


def test_one_transform_from_the_first_pose_serves_both_persons(folder):
    data = load(folder)
    raw = CLIPS[NAMES[0]]
    clip = preprocessor(data, frames=raw.shape[1])(data.store.clip(0))
    pelvis, thorax, left_elbow = clip[0, 0, [0, 20, 5]]
    np.testing.assert_allclose([pelvis, thorax], [(0, 0, 0), (0, 0, 1)], atol=1e-4)
    assert left_elbow[0] > 0
    assert left_elbow[1] == pytest.approx(0, abs=1e-4)
    distances = np.linalg.norm(raw - raw[0, 0, 0], axis=-1)
    np.testing.assert_allclose(np.linalg.norm(clip, axis=-1), distances / distances[0, 0, 20], atol=1e-4)


def test_a_folder_without_ntu_says_where_to_get_it(tmp_path):
    with pytest.raises(InputError, match=r"holds no NTU clips.*shahroudy/NTURGB-D"):
        load(tmp_path)


@pytest.fixture(scope="module")
def indexes(real_data, folder):
    """For each data set, a store with every real clip's name and no coordinates."""
    stores = {}
    for dataset in ("ntu60", "ntu120"):
        names = lzma.decompress((real_data / f"ntu/{dataset}_usable_clip_names.txt.xz").read_bytes()).split()
        records = [ClipName.find(name).record(None, "") for name in names]
        store = stores[dataset] = ClipStore(load(folder, dataset).store.folder)
        store.labels = np.array([record.label for record in records])
        store.subjects = np.array([record.subject for record in records])
        store._tags = {tag: np.array([record.tags[tag] for record in records]) for tag in records[0].tags}
        store._tags["subject"] = store.subjects
        store.originals = np.arange(len(records))
    return stores


@pytest.mark.parametrize(
    ("dataset", "split", "clips", "clients"),
    [
        ("ntu60", "xsub", (40_091, 16_487), (20, 20)),
        ("ntu60", "xview", (37_646, 18_932), (40, 40)),
        ("ntu60", "xsetup", (26_476, 30_102), (8, 9)),
        ("ntu120", "xsub", (63_026, 50_919), (53, 53)),
        ("ntu120", "xsetup", (54_468, 59_477), (16, 16)),
    ],
)
def test_counts_on_the_real_names(indexes, folder, monkeypatch, dataset, split, clips, clients):
    kind = type(get_dataset(dataset))
    monkeypatch.setattr(kind, "open", lambda self, config: indexes[dataset])
    data = load(folder, dataset, split=split)
    sizes = np.array([(len(client.train), len(client.test)) for client in data.clients])
    assert sizes.sum() == kind.usable_clips
    assert tuple(sizes.sum(axis=0)) == clips
    assert tuple((sizes > 0).sum(axis=0)) == clients
    assert set(data.store.labels) == set(range(kind.num_classes))


def test_class_names_follow_the_official_order(real_data):
    official = (real_data / "ntu/ntu120_class_names.txt").read_text(encoding="utf-8").splitlines()
    for ours, theirs in zip(CLASSES, official, strict=True):
        assert theirs.startswith(ours.split("_")[0])
