"""Whole layers and models on a GPU's path, against the reference on the CPU."""

from copy import deepcopy
from functools import partial

import pytest
import torch

from fedgraph.data.batching import collate
from fedgraph.data.transfer import to_device
from fedgraph.errors import InputError
from fedgraph.models import STGAT, FreqMixFormer
from fedgraph.models.tcn import TCN
from fedgraph.nn import STGATConv
from tests.gpu.conftest import only_on_gpu
from tests.models.clips import chain

LAYOUT, FRAMES = chain(5), 6
MODELS = {
    "stgat": partial(STGAT, embedding=8, widths=[8, 12, 12], strides=[1, 1, 2], heads=2),
    "stgat-per-frame": partial(STGAT, embedding=8, widths=[8], strides=[1], heads=2, per_frame=True),
    "stgat-with-options": partial(
        STGAT, embedding=9, widths=[9], strides=[1], heads=2, joint_features=True, frame_stack=2, readout=8
    ),
    "freqmixformer": partial(FreqMixFormer, widths=[40, 40], depths=[1, 1]),
    "tcn": partial(TCN, width=8, joint_dropout=0.0),
}


@pytest.fixture(autouse=True)
def full_precision():
    conv = torch.backends.cudnn.conv
    before, conv.fp32_precision = conv.fp32_precision, "ieee"
    yield
    conv.fp32_precision = before


def pair(name, device, backend="fused"):
    """The reference in float64 on the CPU, the same model on `device`, and a batch with absent persons."""
    torch.manual_seed(0)
    exact, ours = (
        MODELS[name](LAYOUT, 3, num_frames=FRAMES, backend=each) for each in ("reference", backend)
    )
    ours.load_state_dict(exact.state_dict())
    clips = torch.randn(4, 2, FRAMES, LAYOUT.num_joints, 3)
    clips[1:, 1] = 0
    return exact.double(), ours.to(device), collate(clips.numpy(), LAYOUT)


def distance(ours, exact):
    ours, exact = (torch.cat([t.detach().cpu().double().flatten() for t in each]) for each in (ours, exact))
    return float((ours - exact).norm() / exact.norm())


def gradients(model, batch, order=1):
    value = model(batch).square().sum()
    for level in range(order):
        found = torch.autograd.grad(value, list(model.parameters()), create_graph=level < order - 1)
        value = sum(each.square().sum() for each in found)
    return found


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("backend", ["fused", "reference"])
@pytest.mark.parametrize("name", MODELS)
def test_logits_gradients_and_statistics(device, name, backend, training):
    exact, ours, batch = pair(name, device, backend)
    exact.train(training), ours.train(training)
    sent = to_device(batch, device)
    assert distance([ours(sent)], [exact(batch)]) < 1e-4
    found, expected = gradients(ours, sent), gradients(exact, batch)
    assert distance(found, expected) < 1e-3
    # A small tensor's fault would be lost among the large ones.
    largest = max(float(each.norm()) for each in expected)
    for a, b in zip(found, expected, strict=True):
        assert float((a.cpu() - b).norm()) < 1e-2 * float(b.norm()) + 1e-5 * largest
    assert distance(ours.buffers(), exact.buffers()) < 1e-5


@pytest.mark.parametrize("name", MODELS)
def test_bfloat16_stays_close(device, name):
    exact, ours, batch = pair(name, device)
    with torch.autocast("cuda", torch.bfloat16):
        logits = ours(to_device(batch, device))
    assert distance([logits], [exact(batch)]) < 5e-2
    logits.float().sum().backward()
    assert all(p.grad.dtype == torch.float32 and p.grad.isfinite().all() for p in ours.parameters())


@pytest.mark.parametrize("name", ["stgat", "stgat-per-frame"])
def test_second_derivatives(device, name):
    exact, ours, batch = pair(name, device)
    assert distance(gradients(ours, to_device(batch, device), 2), gradients(exact, batch, 2)) < 1e-2
    assert distance(ours.buffers(), exact.buffers()) < 1e-5


def layers(device):
    torch.manual_seed(0)
    ours = STGATConv(6, 10, LAYOUT.edge_index, heads=3, gate_index="slot", backend="fused")
    exact = deepcopy(ours).double()
    for module in exact.modules():
        module.backend = "reference"
    return exact, ours.to(device), torch.randn(2, FRAMES, LAYOUT.num_joints, 6)


@pytest.mark.parametrize("order", [1, 2])
def test_the_layer_alone(device, order):
    exact, ours, x = layers(device)
    assert distance(gradients(ours, x.to(device), order), gradients(exact, x.double(), order)) < 1e-4
    assert ours(x[:0].to(device)).shape == (0, FRAMES, LAYOUT.num_joints, 10)


def test_wrong_arguments_never_reach_a_kernel(device):
    _, ours, x = layers(device)
    with pytest.raises(InputError, match="is on cpu"):
        STGATConv(6, 10, LAYOUT.edge_index, backend="fused")(x.to(device))
    with pytest.raises(InputError, match="no float64"):
        ours.double()(x.double().to(device))


@only_on_gpu
def test_torch_func_and_the_compiler_take_the_layer(device):
    exact, ours, x = layers(device)
    _, expected = torch.func.jvp(exact, (x.double(),), (x.double(),))
    x = x.to(device)
    assert distance([torch.func.jvp(ours, (x,), (x,))[1]], [expected]) < 1e-4
    assert distance([torch.compile(ours, fullgraph=True, backend="aot_eager")(x)], [ours(x)]) < 1e-4
