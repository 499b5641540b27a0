import json

import numpy as np
import pytest

from fedgraph.config.data import DataConfig, PreprocessConfig
from fedgraph.data.federated import load_federated_data
from fedgraph.data.single_clip import read_like
from fedgraph.data.transforms.preprocess import Preprocessor
from tests.data.stores import write_files, zipped


def load(path, **settings):
    return load_federated_data(DataConfig("nw-ucla", str(path), **settings), 0)


def clip(seed, frames=4):
    skeletons = np.random.default_rng(seed).normal(size=(frames, 20, 3))
    return json.dumps({"file_name": "ignored", "skeletons": skeletons.tolist(), "label": 5}).encode()


def cameras(data, side):
    return sorted({camera for c in data.clients for camera in data.store.tag("camera")[getattr(c, side)]})


FILES = {
    f"all_sqe/a{action:02}_s{subject:02}_e00_v{camera:02}.json": clip([action, subject, camera])
    for action in (1, 12)
    for subject in (1, 2)
    for camera in (1, 2, 3)
}


def test_cameras_1_and_2_train_and_each_subject_is_a_client(tmp_path):
    write_files(tmp_path, FILES | {"all_sqe.zip": zipped(FILES)})
    data = load(tmp_path)
    assert data.store.fingerprint == load(tmp_path / "all_sqe.zip").store.fingerprint
    assert [(c.name, len(c.train), len(c.test)) for c in data.clients] == [("s01", 4, 2), ("s02", 4, 2)]
    assert (cameras(data, "train"), cameras(data, "test")) == (["v01", "v02"], ["v03"])
    assert [data.classes[label] for label in data.store.labels[[0, -1]]] == ["pick_up_with_one_hand", "carry"]


def test_a_single_file_is_read_for_prediction_as_it_was_for_training(tmp_path):
    data = load(write_files(tmp_path, FILES))
    recording = read_like(data.config, tmp_path / next(iter(FILES)), [])
    assert np.array_equal(recording.coordinates, data.store.clip(0))


def test_validation_crosses_the_training_cameras(tmp_path):
    folds = [load(write_files(tmp_path, FILES), validation=True, fold=fold) for fold in range(2)]
    assert [cameras(data, "train") + cameras(data, "test") for data in folds] == [
        ["v02", "v01"],
        ["v01", "v02"],
    ]


def test_clients_by_camera(tmp_path):
    write_files(tmp_path, FILES)
    clients = load(tmp_path, clients_by="camera", split="subject").clients
    assert [(c.name, len(c.train), len(c.test)) for c in clients] == [(f"v0{n}", 2, 2) for n in (1, 2, 3)]
    trainers = [c.name for c in load(tmp_path, clients_by="subject-camera").clients if len(c.train)]
    assert trainers == ["s01-v01", "s01-v02", "s02-v01", "s02-v02"]


def test_one_frame_is_a_clip_and_bad_files_are_skipped(tmp_path):
    extra = {
        "a01_s01_e01": clip(0)[:-9],
        "a01_s01_e02": clip(0, 0),
        "a07_s01_e00": clip(0),
        "a12_s09_e00": clip(0, 1),
    }
    store = load(
        write_files(tmp_path, FILES | {f"{name}_v01.json": text for name, text in extra.items()})
    ).store
    assert [skipped.reason for skipped in store.skipped] == [
        "it is not JSON with an array of `skeletons`",
        "its skeletons have shape (0,), and not (frames, 20, 3)",
        "Northwestern-UCLA has no action 07",
    ]
    still = Preprocessor(PreprocessConfig(frames=8, persons=1), store.layout)(store.clip(-1))
    assert still.any()
    assert np.array_equal(still[0, 0], still[0, 7])


@pytest.mark.slow
def test_the_protocol_on_the_real_recordings(real_data, caplog):
    data = load(real_data / "nw-ucla")
    store = data.store
    assert (len(store), len(data.clients), store.skipped, store.notices) == (1484, 10, [], [])
    assert sum(len(client.test) for client in data.clients) == 464
    assert (len(data.duplicates), set(store.labels[data.duplicates])) == (95, {1, 2})
    assert caplog.text.count("duplicates of training") == caplog.text.count("95 of the 464") == 1
    assert store.shapes[:, 1].min() == 1
