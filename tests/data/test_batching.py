import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.nn import GCNConv

from fedgraph.config.data import PreprocessConfig
from fedgraph.data import SkeletonGraph
from fedgraph.data.batching import collate, make_batch
from fedgraph.data.graph import dense_clips
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from tests.data.stores import make_store, record


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    assert sorted(actual.keys()) == sorted(expected.keys())
    for key, value in expected:
        torch.testing.assert_close(actual[key], value, rtol=0, atol=0)


def test_a_batch_is_what_pyg_would_collate(tmp_path):
    store = make_store(tmp_path, [record(label, frames=3 + label) for label in range(3)])
    preprocessor = Preprocessor(PreprocessConfig(frames=4, persons=2), store.layout)
    graphs = [SkeletonGraph.from_array(preprocessor(store.clip(i)), "ntu25", y=i) for i in (2, 0)]
    batch = make_batch(store, [2, 0], preprocessor)
    assert_same(batch, Batch.from_data_list(graphs))
    assert_same(batch.to_data_list()[1], graphs[1])
    assert dense_clips(batch).shape == (2, 2, 4, 25, 3)


def test_a_stock_layer_trains_on_a_topology_first_built_in_evaluation():
    clips = np.ones((3, 1, 7, 25, 3), dtype=np.float32)
    with torch.inference_mode():
        collate(clips, get_layout("ntu25"))
    batch, layer = collate(clips, get_layout("ntu25")), GCNConv(3, 2, normalize=False)
    layer(batch.x, batch.edge_index).sum().backward()
    assert layer.lin.weight.grad.abs().sum() > 0


def test_edges_are_bones_within_a_frame_and_joints_to_the_next():
    graph = SkeletonGraph.from_array(np.zeros((2, 2, 2, 3)), Layout("pair", ("a", "b"), ((0, 1),), 0))
    first_person = {(0, 1), (1, 0), (2, 3), (3, 2), (0, 2), (1, 3)}
    assert set(map(tuple, graph.edge_index.t().tolist())) == first_person | {
        (a + 4, b + 4) for a, b in first_person
    }


def test_mixed_shapes_and_wrong_layouts_are_refused():
    graphs = [SkeletonGraph.from_array(np.zeros((*shape, 25, 3)), "ntu25") for shape in ((1, 4), (2, 2))]
    with pytest.raises(InputError, match="mixes"):
        dense_clips(Batch.from_data_list(graphs))
    with pytest.raises(InputError, match="layout 'ntu25'"):
        SkeletonGraph.from_array(np.zeros((1, 4, 17, 3)), "ntu25")
