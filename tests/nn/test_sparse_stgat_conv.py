"""The edge-list form shares no attention code with `STGATConv`, so each is an oracle for the other."""

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from fedgraph.nn import SparseSTGATConv, STGATConv
from fedgraph.skeleton import get_layout

# A ring with a tail, a repeated bone, a self-loop, and joint 7 alone.
AWKWARD = torch.tensor([[0, 1, 2, 3, 4, 4, 5, 1, 2], [1, 2, 3, 4, 0, 5, 6, 0, 2]])
SKELETONS = {"ntu25": (get_layout("ntu25").edge_index, 25), "awkward": (AWKWARD, 8)}


def on_edges(graph, sparse):
    """From `[..., S, τN, N]` to `[..., E, τ]`."""
    heads, sources, targets = sparse.edges
    slots = torch.arange(sparse.window) * sparse.num_joints
    return graph[..., heads[:, None], slots + sources[:, None], targets[:, None]]


@pytest.mark.parametrize("backend", ["reference", "fused"])
@pytest.mark.parametrize(
    ("skeleton", "channels", "frames", "options"),
    [
        ("ntu25", 8, 5, {"dense_prior": True}),
        ("ntu25", 3, 1, {"dense_prior": False}),
        ("awkward", 8, 4, {"dense_prior": False, "heads": 2, "window": 5, "gate_index": "slot"}),
        ("awkward", 6, 3, {"dense_prior": True, "heads": 3, "per_frame": True}),
    ],
)
def test_outputs_weights_and_gradients_match_the_dense_layer(skeleton, channels, frames, options, backend):
    torch.manual_seed(0)
    edge_index, joints = SKELETONS[skeleton]
    sparse = SparseSTGATConv(channels, 12, edge_index, joints, **options).double()
    shared = {key: value for key, value in options.items() if key != "dense_prior"}
    dense = STGATConv(channels, 12, edge_index, joints, **shared, backend=backend).double()
    with torch.no_grad():
        dense.prior.normal_().mul_(dense.mask.repeat(1, dense.window, 1) | options["dense_prior"])
    sparse.load_state_dict({**dense.state_dict(), "prior": on_edges(dense.prior, sparse)})

    x = torch.randn(2 * frames * joints, channels, dtype=torch.float64, requires_grad=True)
    out, (_, alpha) = sparse(x, frames, return_attention_weights=True)
    expected, graph = dense(x, frames, return_attention_weights=True)
    # Both round the neighbourhood average's constants to float32.
    tolerance = {"rtol": 1e-6, "atol": 1e-6}
    torch.testing.assert_close(out, expected, **tolerance)
    torch.testing.assert_close(alpha, on_edges(graph, sparse).movedim(-2, 0), **tolerance)

    grad = torch.randn_like(out)
    ours = torch.autograd.grad(out, [x, *sparse.parameters()], grad)
    grad_x, grad_prior, *others = torch.autograd.grad(expected, [x, *dense.parameters()], grad)
    torch.testing.assert_close(ours, (grad_x, on_edges(grad_prior, sparse), *others), **tolerance)


def test_a_graph_of_a_hundred_thousand_nodes_needs_nothing_of_their_square():
    joints = 100_000
    line = torch.stack([torch.arange(joints - 1), torch.arange(1, joints)])
    layer = SparseSTGATConv(2, 2, line, heads=2)
    assert layer.edges.size(1) == 2 * joints + 2 * (joints - 1) + 2 * (joints - 2)
    x = torch.randn(joints, 2, requires_grad=True)
    layer(x, num_frames=1).sum().backward()
    assert x.grad.isfinite().all()


def test_torch_scatter_is_called_when_it_is_installed():
    pytest.importorskip("torch_scatter")
    with profile(activities=[ProfilerActivity.CPU]) as recorded:
        SparseSTGATConv(3, 8, AWKWARD)(torch.randn(14, 3), num_frames=2)
    calls = [event.name for event in recorded.events() if event.name.startswith("torch_scatter::")]
    # The softmax takes a maximum and a sum, and the aggregation another sum.
    assert sorted(calls) == ["torch_scatter::segment_max_csr", *["torch_scatter::segment_sum_csr"] * 2]
