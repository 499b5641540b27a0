"""What a PyG user expects of any layer."""

import copy
import io
import pickle
import runpy
import subprocess
import sys

import pytest
import torch
import torch.multiprocessing

from fedgraph.errors import InputError
from fedgraph.nn import FrequencyAttention, SparseSTGATConv, STGATConv
from tests.conftest import ROOT
from tests.models.clips import distance
from tests.nn.workers import FRAMES, nodes, train_one_rank

BONES = torch.tensor([[0, 1, 1, 3], [1, 2, 3, 4]])
LAYERS = {
    "stgat": lambda: STGATConv(3, 16, BONES, num_joints=5),
    "stgat-per-frame": lambda: STGATConv(3, 16, BONES, num_joints=5, per_frame=True),
    "frequency": lambda: FrequencyAttention(3, 16, BONES, num_joints=5),
    "frequency-time": lambda: FrequencyAttention(3, 16, BONES, num_joints=5, dct_axis="time"),
    "sparse": lambda: SparseSTGATConv(3, 16, BONES, num_joints=5),
}


@pytest.fixture(params=LAYERS)
def layer(request):
    torch.manual_seed(0)
    return LAYERS[request.param]()


def output_and_gradients(call, layer, x):
    x = x.clone().requires_grad_()
    out = call(x, FRAMES)
    return [out, *torch.autograd.grad(out.square().mean(), [x, *layer.parameters()])]


def test_the_example_learns_its_task_beside_gcnconv(capsys):
    runpy.run_path(str(ROOT / "examples" / "layers.py"))
    assert int(capsys.readouterr().out.split()[-1].rstrip("%")) >= 95


def test_sequences_are_independent_and_either_shape_works(layer):
    x = nodes(seed=0)
    out = layer(x, num_frames=FRAMES)
    assert out.shape == (len(x), layer.out_channels)
    torch.testing.assert_close(layer(x.view(2, FRAMES, 5, layer.in_channels)).flatten(0, 2), out)
    torch.testing.assert_close(layer(x[: len(x) // 2], FRAMES), out[: len(x) // 2])
    torch.testing.assert_close(layer(x, FRAMES, return_attention_weights=True)[0], out)


def test_reset_parameters_resets_all_of_them(layer):
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.fill_(torch.nan)
    layer.reset_parameters()
    assert all(parameter.isfinite().all() for parameter in layer.parameters())


def test_copies_give_the_same_output(layer):
    expected = layer(nodes(seed=0), FRAMES)
    saved = io.BytesIO()
    torch.save(layer, saved)
    saved.seek(0)
    for twin in (
        copy.deepcopy(layer),
        pickle.loads(pickle.dumps(layer)),
        torch.load(saved, weights_only=False),
    ):
        assert torch.equal(twin(nodes(seed=0), FRAMES), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("lowered_input", [False, True])
def test_autocast(layer, dtype, lowered_input):
    def lowered(x, frames):
        with torch.autocast("cpu", dtype):
            return layer(x.to(dtype) if lowered_input else x, frames).float()

    actual, expected = (output_and_gradients(call, layer, nodes(seed=0)) for call in (lowered, layer))
    assert 0 < distance(actual[0], expected[0]) < 0.02
    assert (
        distance(*(torch.cat([grad.flatten() for grad in grads[1:]]) for grads in (actual, expected))) < 0.05
    )


def test_a_layer_in_bfloat16(layer):
    expected = layer(nodes(seed=0), FRAMES)
    out = layer.bfloat16()(nodes(seed=0).bfloat16(), FRAMES)
    assert out.dtype == torch.bfloat16
    assert distance(out.float(), expected) < 0.05


@pytest.mark.parametrize("compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["stgat", "frequency"])
def test_compile_captures_the_whole_layer(name, compiler):
    torch.manual_seed(0)
    torch.compiler.reset()
    layer = LAYERS[name]()
    compiled = torch.compile(layer, fullgraph=True, backend=compiler)
    actual, expected = (output_and_gradients(call, layer, nodes(seed=0)) for call in (compiled, layer))
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_compile_follows_changing_batches_and_lengths(layer):
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for sequences, frames in ((2, 4), (3, 6), (5, 7)):
        x = torch.randn(sequences * frames * 5, 3)
        torch.testing.assert_close(compiled(x, frames), layer(x, frames), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_spawned_data_parallel_workers_average_their_gradients(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    torch.manual_seed(0)
    layers = [build() for build in LAYERS.values()]
    torch.multiprocessing.spawn(train_one_rank, args=(layers, tmp_path), nprocs=2)
    for layer, gradients in zip(layers, torch.load(tmp_path / "gradients.pt"), strict=True):
        expected = output_and_gradients(layer, layer, torch.cat([nodes(seed=0), nodes(seed=1)]))[2:]
        torch.testing.assert_close(gradients, expected, rtol=1e-4, atol=1e-4)


def test_strided_and_empty_input(layer):
    x = nodes(seed=0)
    for strided in (x.t().contiguous().t(), x.repeat_interleave(2, dim=1)[:, ::2]):
        torch.testing.assert_close(layer(strided, FRAMES), layer(x, FRAMES))
    empty = torch.empty(0, 3, requires_grad=True)
    out = layer(empty, FRAMES)
    out.sum().backward()
    assert (out.shape, empty.grad.shape) == ((0, 16), (0, 3))
    assert not any(parameter.grad.any() for parameter in layer.parameters() if parameter.grad is not None)


@pytest.mark.parametrize(
    ("x", "frames", "message"),
    [
        (torch.ones(20, 4), 4, r"must be \[nodes, 3\]"),
        (torch.ones(21, 3), 4, "no whole number of sequences"),
        (torch.ones(20, 3), 0, "no whole number of sequences"),
        (torch.ones(20, 3), None, "num_frames=32"),
        (torch.ones(20, 3), BONES, "goes to the constructor"),
        (torch.ones(20, 3, dtype=torch.float64), 4, "float64"),
        (torch.ones(20, 3, dtype=torch.long), 4, "int64"),
        (torch.ones(20, 3, device="meta"), 4, "one device"),
    ],
)
def test_wrong_input_is_explained(layer, x, frames, message):
    with pytest.raises(InputError, match=message):
        layer(x, frames)


@pytest.mark.parametrize("layer_type", [STGATConv, FrequencyAttention, SparseSTGATConv])
def test_any_skeleton_is_taken_and_anything_else_explained(layer_type):
    boneless = layer_type(3, 8, torch.empty(2, 0, dtype=torch.long), num_joints=2)
    assert boneless(torch.randn(8, 3), FRAMES).isfinite().all()
    for edge_index, message in ((BONES + 3, "bones of one skeleton"), (BONES.t(), r"\[2, bones\]")):
        with pytest.raises(InputError, match=message):
            layer_type(3, 8, edge_index, num_joints=5)


@pytest.mark.slow
def test_importing_the_layers_loads_no_application_code():
    listing = "import sys, fedgraph.nn; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True)
    unwanted = {
        "typer",
        "matplotlib",
        "sklearn",
        "omegaconf",
        "fedgraph.cli",
        "fedgraph.console",
        "fedgraph.data",
    }
    assert "fedgraph.nn" in loaded.stdout.split()
    assert not unwanted & set(loaded.stdout.split())
