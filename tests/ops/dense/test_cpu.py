from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fedgraph import ops
from fedgraph.errors import InputError
from fedgraph.ops.attention.trial import relative_error

TOLERANCES = {torch.float64: 1e-9, torch.float32: 5e-5, torch.bfloat16: 3e-2, torch.float16: 4e-3}

every_dtype = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + sum(shape)))


def differentiate(function, inputs):
    leaves = [value.detach().requires_grad_() for value in inputs]
    y = function(*leaves)
    grad = normal(*y.shape, seed=1000).bfloat16().to(y.dtype)
    return [y.detach(), *torch.autograd.grad(y, leaves, grad)]


def error(function, activations, parameters, dtype):
    """Of the fused form in `dtype`, against the reference in float64."""
    wide = torch.promote_types(dtype, torch.float32)
    inputs = [value.to(dtype) for value in activations] + [value.to(wide) for value in parameters]
    fused = differentiate(partial(function, backend="fused"), inputs)
    assert [value.dtype for value in fused] == [dtype, *(value.dtype for value in inputs)]
    exact = differentiate(partial(function, backend="reference"), [value.double() for value in inputs])
    return relative_error(fused, exact)


def convolution_error(shape, outputs, taps, stride, dilation, dtype):
    convolve = partial(ops.temporal_conv, stride=stride, dilation=dilation)
    return error(convolve, [normal(*shape)], [normal(outputs, shape[3], taps), normal(outputs)], dtype)


@every_dtype
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 24), st.integers(1, 30), st.integers(1, 40)),
    outputs=st.integers(1, 90),
    taps=st.sampled_from([1, 3, 5, 7]),
    stride=st.integers(1, 4),
    dilation=st.integers(1, 4),
)
def test_convolution_agrees_with_the_reference(dtype, shape, outputs, taps, stride, dilation):
    assert convolution_error(shape, outputs, taps, stride, dilation, dtype) < TOLERANCES[dtype]


@pytest.mark.parametrize("count", [1, 3, 7])
@pytest.mark.parametrize("stride", [1, 2])
def test_convolution_over_many_tiles_and_threads(threads, count, stride):
    threads(count)
    assert convolution_error((2, 41, 25, 72), 136, 7, stride, 1, torch.float32) < 5e-5


def normalise(x, residual, weight, bias, *, counts=None, **options):
    running = normal(len(weight)).to(weight.dtype), normal(len(weight)).exp().to(weight.dtype)
    counts = None if counts is None else counts.to(weight.dtype)
    return ops.batch_norm_act(x, weight, bias, *running, residual=residual, counts=counts, **options)


@every_dtype
@pytest.mark.parametrize("channels", [1, 16, 41])
@pytest.mark.parametrize("slope", [0.0, 0.1, 1.0])
@pytest.mark.parametrize("mode", ["batch", "counted", "running"])
def test_batch_norm_agrees_with_the_reference(dtype, channels, slope, mode):
    counts = torch.tensor([1.0, 1, 5]) if mode == "counted" else None
    function = partial(normalise, counts=counts, training=mode != "running", slope=slope)
    x = normal(3, 9, 25, channels) * 2 + 1
    parameters = [normal(channels) + 2, normal(channels).flip(0)]
    assert error(function, [x, x.flip(1)], parameters, dtype) < TOLERANCES[dtype]

    def without_residual(x, *parameters, backend):
        return function(x, None, *parameters, backend=backend)

    assert error(without_residual, [x], parameters, dtype) < TOLERANCES[dtype]


@pytest.mark.parametrize("backend", ["fused", "reference"])
def test_counts_stand_for_copies_in_the_output_and_the_running_statistics(backend):
    x, counts = normal(3, 4, 5, 6), torch.tensor([1, 3, 2])
    plain = torch.nn.BatchNorm1d(6)
    expected = plain(x.repeat_interleave(counts, 0).flatten(0, 2)).view(-1, 4, 5, 6)[[0, 1, 4]]
    running = torch.zeros(6), torch.ones(6)
    options = {"counts": counts.float(), "training": True, "backend": backend}
    torch.testing.assert_close(ops.batch_norm_act(x, plain.weight, plain.bias, *running, **options), expected)
    torch.testing.assert_close(running, (plain.running_mean, plain.running_var))


def test_a_large_mean_does_not_swamp_the_variance():
    x = normal(4, 64, 25, 8) + 3e4
    y = normalise(x, None, torch.ones(8), torch.zeros(8), training=True, backend="fused")
    torch.testing.assert_close(y.flatten(0, 2).std(0), torch.ones(8), atol=1e-3, rtol=0)


def test_a_nan_survives_the_relu():
    x = normal(2, 3, 4, 5)
    x[0, 0, 0, 2] = torch.nan
    y = normalise(x, None, torch.ones(5), torch.zeros(5), training=True, slope=0.0, backend="fused")
    assert y.flatten(0, 2).isnan().all(0).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize("input_needs_grad", [True, False])
def test_opcheck(input_needs_grad):
    x = normal(2, 5, 3, 4).requires_grad_(input_needs_grad)
    weight, scale, bias = (normal(*shape).requires_grad_() for shape in [(4, 4, 3), (4,), (4,)])
    for operator, arguments in [
        (torch.ops.fedgraph.temporal_conv, (x, weight, bias, 2, 1)),
        (
            torch.ops.fedgraph.batch_norm_act,
            (x, scale, bias, x.detach().requires_grad_(), None, None, 1e-5, 0.1),
        ),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_the_raw_operators_refuse_wrong_shapes():
    x, ones = normal(2, 5, 3, 4), torch.ones(4)
    with pytest.raises(InputError, match="`weight` must have shape"):
        torch.ops.fedgraph.temporal_conv(x, normal(4, 5, 3), ones, 1, 1)
    with pytest.raises(InputError, match="`statistics` must have shape"):
        torch.ops.fedgraph.batch_norm_act(x, ones, ones, None, None, normal(2, 3), 1e-5, 0.1)
    with pytest.raises(InputError, match="`x` is empty"):
        torch.ops.fedgraph.batch_norm_act(x[:0], ones, ones, None, None, None, 1e-5, 0.1)
