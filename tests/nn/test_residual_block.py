"""The blocks' CPU kernels against their layers on the reference operators, in float64."""

import copy

import pytest
import torch
from torch import nn

from fedgraph.errors import InputError
from fedgraph.nn import FrequencyAttention, STGATConv, residual_block
from fedgraph.nn.freqmix_block import FreqMixBlock
from fedgraph.nn.selfcheck import largest_block_error
from fedgraph.nn.stgat_block import STGATBlock
from tests.models.clips import chain


def stgat(shape, width, stride, backend, taps=3, **options):
    attention = STGATConv(shape[3], width, chain(shape[2]).edge_index, backend=backend, **options)
    return STGATBlock(attention, taps, stride)


def freqmix(shape, width, stride, backend, residual=True):
    attention = FrequencyAttention(shape[3], width, chain(shape[2]).edge_index, backend=backend)
    return FreqMixBlock(attention, stride, -(-shape[1] // stride), residual)


# The kind, the input's shape, the width, the stride and the options.
CASES = {
    "stgat": (stgat, (2, 5, 4, 8), 8, 1, {"heads": 2}),
    "stgat-one-frame": (stgat, (3, 1, 3, 4), 4, 2, {"heads": 4, "window": 5, "taps": 7}),
    "stgat-uneven-heads": (stgat, (2, 13, 25, 5), 19, 2, {"heads": 3, "gate_index": "slot"}),
    "freqmix": (freqmix, (2, 5, 4, 40), 40, 1, {}),
    "freqmix-first": (freqmix, (3, 1, 3, 40), 40, 1, {"residual": False}),
    "freqmix-wider": (freqmix, (2, 7, 71, 3), 40, 2, {}),
    "freqmix-stride-3": (freqmix, (4, 8, 5, 80), 80, 3, {}),
}
each_kind = pytest.mark.parametrize("case", ["stgat-uneven-heads", "freqmix"])


@pytest.fixture(autouse=True)
def three_threads():
    """An odd number, so that a thread's share ends inside a sequence."""
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def build(case, backend="fused"):
    """A block with no parameter or statistic at its first value, and an input."""
    kind, shape, width, stride, options = CASES[case]
    torch.manual_seed(0)
    block = kind(shape, width, stride, backend, **options).double()
    for tensor in block.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.2 * torch.rand_like(tensor)
    return block, torch.randn(shape, dtype=torch.float64)


def results(block, x, counts=None):
    """The output, all gradients, and the buffers afterwards."""
    x = x.detach().requires_grad_()
    y = block(x, counts)
    grad = torch.arange(y.numel()).sin().view(y.shape).to(y.dtype)
    return [y, *torch.autograd.grad(y, [x, *block.parameters()], grad), *block.buffers()]


def by_kernel(y):
    return y.grad_fn.name() == "_BlockBackward"


@pytest.mark.parametrize(("training", "counted"), [(True, False), (True, True), (False, True)])
@pytest.mark.parametrize("case", CASES)
def test_the_kernel_equals_the_layers(case, training, counted):
    (block, x), (plain, _) = build(case), build(case, "reference")
    counts = torch.arange(1.0, len(x) + 1, dtype=x.dtype) if counted else None
    ours, expected = (results(each.train(training), x, counts) for each in (block, plain))
    assert by_kernel(ours[0])
    assert not by_kernel(expected[0])
    torch.testing.assert_close(ours, expected, rtol=1e-8, atol=1e-8)


@each_kind
def test_float32_is_close_and_repeats(case):
    (block, x), (plain, _) = build(case), build(case, "reference")
    first, second = (results(copy.deepcopy(block).float(), x.float()) for _ in range(2))
    assert by_kernel(first[0])
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, results(plain, x), rtol=2e-3, atol=2e-3, check_dtype=False)


@each_kind
def test_a_nan_stays_in_its_sequence_when_scoring(case):
    block, x = build(case)
    x[1, 0, 0, 0] = torch.nan
    assert block.eval()(x).isnan().flatten(1).any(dim=1).tolist() == [False, True]


@each_kind
def test_a_second_derivative_uses_the_first_mode_and_moves_no_statistics(case):
    def second_derivative(block, x):
        x = x.requires_grad_()
        y = block(x)
        block.eval()
        (first,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return [*torch.autograd.grad(first.square().sum(), x), *block.buffers()]

    torch.testing.assert_close(second_derivative(*build(case)), second_derivative(*build(case, "reference")))


@each_kind
def test_a_second_derivative_uses_the_statistics_of_a_functional_call(case):
    def second_derivative(block, x):
        state = {name: 2 * tensor for name, tensor in block.state_dict().items()}
        y = torch.func.functional_call(block.eval(), state, x.requires_grad_())
        (first,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)

    torch.testing.assert_close(second_derivative(*build(case)), second_derivative(*build(case, "reference")))


def hook(block):
    block.attention_norm.register_forward_hook(lambda module, inputs, output: 2 * output)


def freeze(block):
    block.attention_norm.eval()


def replace(block):
    if isinstance(block, STGATBlock):
        block.feed_forward = nn.Tanh()
    else:
        block.temporal.gate = nn.Tanh()


def reparametrise(block):
    nn.utils.parametrize.register_parametrization(block.attention_norm, "weight", nn.Softplus())


@each_kind
@pytest.mark.parametrize("change", [hook, freeze, replace, reparametrise])
def test_a_changed_layer_takes_effect(case, change):
    (block, x), (plain, _) = build(case), build(case, "reference")
    unchanged = copy.deepcopy(block)(x)
    change(block)
    change(plain)
    assert not torch.allclose(block(x), unchanged)
    torch.testing.assert_close(block(x), plain(x))


@each_kind
def test_wrong_arguments_are_refused(case):
    block, x = build(case)
    for arguments in [
        (x[..., 1:],),
        (x[:, :, 1:],),
        (x.float(),),
        (x, torch.ones(len(x) + 1, dtype=x.dtype)),
    ]:
        with pytest.raises(InputError):
            block(*arguments)
    block.attention_norm.weight = nn.Parameter(torch.ones(3, dtype=x.dtype))
    with pytest.raises(ValueError, match="do not fit"):
        block(x)


def test_the_self_check_notices_a_wrong_kernel(monkeypatch):
    assert largest_block_error() < 1e-5
    kernel = residual_block.cpu_block
    monkeypatch.setattr(residual_block, "cpu_block", lambda *arguments: 1.01 * kernel(*arguments))
    assert largest_block_error() > 1e-3
