import numpy as np
import pytest
import torch
from torch_geometric.data import Dataset
from torch_geometric.loader import DataLoader

import fedgraph.transforms as T
from benchmarks.ntu_files import clip_name
from fedgraph.data import SkeletonDataset
from fedgraph.data.graph import dense_clips
from fedgraph.errors import InputError
from fedgraph.models import TCN
from fedgraph.runs.configuration import load_run_config
from fedgraph.runs.experiment import Experiment
from tests.data.bodies import in_camera
from tests.data.datasets.mmasd.trees import original
from tests.data.datasets.ntu.copies import make_clips, write_folder
from tests.data.recordings import npy
from tests.data.stores import write_files

PREPARE = T.Compose([T.Normalise(), T.SampleFrames(8)])
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two sites of three people. The clips differ in length, one has two persons, and all lack a joint."""
    files, rows = {}, ["path,label,subject,site"]
    for index in range(12):
        clip = in_camera("ntu25", 20 + index, swing=1 + index % 2)
        clip[:, 11] = np.nan
        files[f"{index}.npy"] = npy(np.stack([clip, clip + 1]) if index == 5 else clip)
        rows.append(f"{index}.npy,{'ab'[index % 2]},p{index // 2},{'north' if index < 6 else 'south'}")
    return write_files(tmp_path_factory.mktemp("clips"), files | {"clips.csv": "\n".join(rows).encode()})


@pytest.fixture(scope="module")
def train(folder):
    return SkeletonDataset("folder", folder, transform=PREPARE, layout="ntu25")


def assert_as_in_a_run(name, path, protocol=None, **options):
    config = load_run_config(dataset=name, data=path, split=protocol, backend="reference", **options)
    run = Experiment.prepare(config, torch.device("cpu"))
    data = SkeletonDataset(name, path, protocol=protocol, **options)
    transform = T.Preprocess(data.preprocess, frames=run.config.preprocess.frames)
    assert data.clients == [client.name for client in run.clients]
    for held in run.client_data:
        for split, indices in (("train", held.train), ("test", held.test)):
            clips = data.select(split, held.client.name, transform)
            assert clips.sources == [held.sources[index] for index in indices]
            if len(indices):
                batch, expected = next(iter(DataLoader(clips, 2))), held.load(indices[:2], None)
                assert all(torch.equal(batch[key], value) for key, value in expected)
    assert len(data) == sum(len(held.train) for held in run.client_data)
    assert len(data.select("test")) == sum(len(held.test) for held in run.client_data) > 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"protocol": "random", "clients_by": "dirichlet", "clients": 3, "seed": 4},
        {"settings": {"data.folds": 3, "data.fold": 1, "preprocess.persons": 1}},
    ],
)
def test_a_folders_clients_and_clips_are_those_of_a_run(folder, options):
    assert_as_in_a_run("folder", folder, layout="ntu25", **options)


@pytest.mark.parametrize("name", ["ntu60", "ntu120"])
def test_ntu_is_as_in_a_run(name, tmp_path):
    names = [clip_name(1, 1, performer, 1, action) for performer in (1, 2, 3) for action in (1, 60)]
    assert_as_in_a_run(name, write_folder(tmp_path, make_clips(names)))


def test_mmasd_is_as_in_a_run(tmp_path):
    assert_as_in_a_run("mmasd", write_files(tmp_path, original()), protocol="random")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo", "irds", "kinder-gator", "nw-ucla"])
def test_the_other_data_sets_are_as_in_a_run(name, real_data):
    assert_as_in_a_run(name, None if name == "demo" else next((real_data / name).glob("*.zip")))


def test_clips_of_any_length_batch_and_train(train):
    assert isinstance(train, Dataset)
    assert (train.num_classes, train.num_features, train.num_persons) == (2, 3, 2)
    batch = next(iter(DataLoader(train, len(train))))
    assert batch.to_tensor().shape == (len(train), 2, 8, 25, 3)
    assert TCN(train.layout, train.num_classes)(batch).isfinite().all()


def test_without_a_transform_a_clip_is_as_recorded(train):
    raw = train.select("train")
    index = int(raw.sources[0].removesuffix(".npy").rpartition("/")[2])
    seen = torch.arange(25) != 11
    recorded = torch.from_numpy(in_camera("ntu25", 20 + index, swing=1 + index % 2)).float()
    torch.testing.assert_close(dense_clips(raw[0])[0, 0, :, seen], recorded[:, seen])
    assert raw[0].x.isfinite().all()
    assert torch.equal(raw[0].missing.view(2, -1, 25)[0, 0], ~seen)


def test_labels_and_subjects_follow_a_shuffle_and_a_slice(train):
    shuffled, order = train.shuffle(return_perm=True)
    assert shuffled[:3].labels.tolist() == [graph.y.item() for graph in shuffled[:3]]
    assert shuffled[:3].subjects == [train.subjects[index] for index in order[:3]]
    assert shuffled[:0].labels.tolist() == []
    assert shuffled[:3].select("train").sources == train.sources
    assert not set(train.subjects) & set(train.select("test").subjects)


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_draw_apart_and_follow_the_seed(train, start):
    twice = train.select("train", transform=T.Compose([PREPARE, T.RandomRotation()]))[[0, 0]]

    def epoch(context):
        loader = DataLoader(twice, num_workers=2, multiprocessing_context=context, timeout=120)
        return torch.stack([batch.x for batch in loader])

    torch.manual_seed(0)
    first, second = epoch(start), epoch("fork")
    torch.manual_seed(0)
    assert torch.equal(epoch("fork"), first)
    assert not torch.equal(first[0], first[1])
    assert not torch.equal(first, second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": None}, "Name a data set"),
        ({"dataset": "irsd"}, "Did you mean 'irds'"),
        ({"split": "xsub"}, "goes in `protocol`"),
        ({"client": "nort"}, "Did you mean 'north'"),
        ({"client": 0}, "such as 'north'"),
        ({"settings": {"federation.unseen": ["north"]}}, "leave out those clients"),
    ],
)
def test_a_mistake_is_named(folder, options, message):
    with pytest.raises(InputError, match=message):
        SkeletonDataset(**{"dataset": "folder", "path": folder, "layout": "ntu25", **options})
