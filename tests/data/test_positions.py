"""PyG's own spatial transforms on a `SkeletonGraph`."""

import pickle

import pytest
import torch
import torch_geometric.transforms as pyg
from torch_geometric import seed_everything
from torch_geometric.data import Batch, Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

import fedgraph.transforms as T
from fedgraph.data import SkeletonGraph
from fedgraph.data.graph import dense_clips
from fedgraph.errors import InputError
from tests.data.bodies import in_camera

MOVING = [
    pyg.Center(),
    pyg.NormalizeScale(),
    pyg.NormalizeRotation(),
    pyg.RandomRotate(30, axis=1),
    pyg.RandomScale((0.5, 0.9)),
    pyg.RandomShear(0.2),
    pyg.RandomFlip(0, p=1),
    pyg.RandomJitter(0.1),
    pyg.LinearTransformation(2 * torch.eye(3)),
]


def name_of(transform):
    return type(transform).__name__


@pytest.fixture
def graph():
    return SkeletonGraph.from_array(in_camera("ntu25"), "ntu25", y=1)


@pytest.mark.parametrize("transform", MOVING, ids=name_of)
def test_a_transform_moves_x_as_it_would_move_pos(transform, graph):
    before = graph.x.clone()
    seed_everything(0)
    moved = transform(graph)
    seed_everything(0)
    assert torch.equal(moved.x, transform(Data(pos=before)).pos)
    assert not torch.equal(moved.x, before)
    assert torch.equal(graph.x, before)
    assert set(moved.keys()) == {"x", "edge_index", "clip_shape", "y"}


@pytest.mark.parametrize(
    "transform", [pyg.Distance(), pyg.Cartesian(), pyg.LocalCartesian(), pyg.Spherical()], ids=name_of
)
def test_edge_features_come_from_the_coordinates(transform, graph):
    graph.x = graph.x + 0.01 * torch.randn_like(graph.x)  # an edge without length has no angle
    expected = transform(Data(pos=graph.x, edge_index=graph.edge_index))
    assert torch.equal(transform(graph).edge_attr, expected.edge_attr)


def test_batches_and_stored_graphs_move_too(graph, tmp_path):
    torch.save(graph, tmp_path / "graph.pt")
    with torch.serialization.safe_globals([SkeletonGraph, GlobalStorage, DataEdgeAttr, DataTensorAttr]):
        loaded = torch.load(tmp_path / "graph.pt")
    of_release_0_1 = graph.clone()
    object.__setattr__(of_release_0_1._store, "__class__", GlobalStorage)
    batch = Batch.from_data_list([graph, graph])
    for data in (batch, batch[0], loaded, *pickle.loads(pickle.dumps([batch, of_release_0_1]))):
        assert pyg.Center()(data).x.mean(dim=0).abs().max() < 1e-5


def test_a_pos_of_the_users_own_stays_apart_from_x(graph):
    graph, own = pyg.Distance()(pyg.Center()(graph)).clone(), torch.rand(len(graph.x), 2)
    before = graph.x
    graph.pos = own
    centred = pyg.Center()(graph)
    assert centred.x is before
    assert torch.equal(centred.pos, own - own.mean(dim=0))


def test_an_absent_person_stays_zero(graph):
    moved = dense_clips(pyg.RandomJitter(0.1)(T.KeepPersons(2)(graph)))[0]
    assert not torch.equal(moved[0], dense_clips(graph)[0, 0])
    assert not moved[1].any()


def test_what_cannot_work_says_why(graph):
    with pytest.raises(InputError, match="add or remove nodes"):
        dense_clips(pyg.VirtualNode()(graph))
    graph.x[3] = torch.nan
    with pytest.raises(InputError, match="spread the NaN"):
        pyg.Center()(graph)
    assert pyg.Center()(T.Normalise()(graph)).x.isfinite().all()
