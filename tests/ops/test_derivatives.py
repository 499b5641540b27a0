"""Derivatives other than the ordinary gradient: the fused backend against the reference, in float64."""

import copy
from functools import partial

import pytest
import torch
from torch import func
from torch.autograd import forward_ad

from fedgraph import ops
from fedgraph.models import STGAT, FreqMixFormer
from fedgraph.nn import FrequencyAttention, STGATConv
from tests.models.clips import batch_of, chain, random_clips

LAYOUT = chain(3)
X = (2, 4, 3, 4)
MASK = torch.tensor([[1, 1, 0], [0, 1, 1], [1, 1, 1]], dtype=torch.bool).expand(2, 3, 3)
SCORES = [X, X, (4,), (2, 2, 9), (2, 9, 3)]


def normal(*shapes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return tuple(torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes)


def batch_norm(x, weight, bias, residual, *, counts=None, **options):
    running = torch.full((4,), 0.5, dtype=x.dtype), torch.full((4,), 2.0, dtype=x.dtype)
    counts = counts and torch.tensor(counts, dtype=x.dtype)
    return ops.batch_norm_act(x, weight, bias, *running, residual=residual, counts=counts, **options)


def frame_attention(*inputs, backend):
    return ops.frame_attention(*inputs[:6], MASK, *inputs[6:], backend=backend)


WEIGHT, BASIS = normal((2, 3, 5), (5, 5))
NORM = [X, (4,), (4,), X]
OPERATORS = {
    "window_graph": (partial(ops.window_graph, mask=MASK), SCORES),
    "window_mix": (ops.window_mix, [X, (2, 2, 9, 3), (5, 8), (5,)]),
    "frame_attention": (frame_attention, [X, *SCORES, (5, 8), (5,)]),
    "temporal_conv": (partial(ops.temporal_conv, stride=2, dilation=2), [X, (5, 4, 3), (5,)]),
    "norm-of-batch": (partial(batch_norm, training=True, slope=0.1), NORM),
    "norm-counted": (partial(batch_norm, training=True, slope=0.0, counts=[1, 3]), NORM),
    "norm-running": (partial(batch_norm, training=False), NORM),
    "rank_one_maps": (partial(ops.rank_one_maps, weight=WEIGHT), [(2, 3, 5), (2, 3, 5)]),
    "maps-in-a-basis": (partial(ops.rank_one_maps, weight=WEIGHT, basis=BASIS), [(2, 3, 5), (2, 3, 5)]),
    "channel_mix": (ops.channel_mix, [X, (4, 4), (4,), (2, 2, 2, 3, 3), (2, 2, 3, 3), (3,)]),
}
LAYERS = {
    "stgat": partial(STGATConv, 3, 8, LAYOUT.edge_index, heads=2),
    "per-frame": partial(STGATConv, 3, 8, LAYOUT.edge_index, heads=2, per_frame=True),
    "frequency": partial(FrequencyAttention, 3, 8, LAYOUT.edge_index),
}
MODELS = {
    "stgat": partial(STGAT, LAYOUT, 3, embedding=8, widths=[8], strides=[2], heads=2),
    "freqmixformer": partial(FreqMixFormer, LAYOUT, 3, num_frames=4, widths=[40], depths=[1]),
}


def loss_of(function):
    return lambda *inputs: function(*inputs).sin().sum()


def directions(inputs):
    return normal(*(value.shape for value in inputs), seed=1)


def leaves_of(inputs):
    return [value.detach().requires_grad_() for value in inputs]


def jvp(function, inputs):
    return func.jvp(function, inputs, directions(inputs))[1]


def dual_numbers(function, inputs):
    with forward_ad.dual_level():
        out = function(*map(forward_ad.make_dual, inputs, directions(inputs)))
        return forward_ad.unpack_dual(out).tangent


def second_derivative(function, inputs):
    leaves = leaves_of(inputs)
    first = torch.autograd.grad(loss_of(function)(*leaves), leaves, create_graph=True)
    return first, torch.autograd.grad(first, leaves, directions(inputs))


def grad(function, inputs):
    return func.grad(loss_of(function), tuple(range(len(inputs))))(*inputs)


def per_sample_grad(function, inputs):
    first, *others = inputs
    return func.vmap(lambda sample: grad(function, (sample, *others)))(torch.stack([first, first.cos()]))


def batched_backward(function, inputs):
    leaves = leaves_of(inputs)
    out = function(*leaves)
    return torch.autograd.grad(out, leaves, normal((2, *out.shape)), is_grads_batched=True)


def vmap_over_backward(function, inputs):
    leaves = leaves_of(inputs)
    out = function(*leaves)
    return func.vmap(lambda row: torch.autograd.grad(out, leaves, row))(*normal((2, *out.shape)))


def forward_over_backward(function, inputs):
    leaves = leaves_of(inputs)
    out = function(*leaves)
    return dual_numbers(lambda row: torch.autograd.grad(out, leaves, row)[0], normal(out.shape))


DERIVATIVES = [jvp, dual_numbers, second_derivative, grad, per_sample_grad]
OF_BACKWARD = [batched_backward, vmap_over_backward, forward_over_backward]


def assert_backends_agree(derivative, function_on, inputs):
    fused, plain = (derivative(function_on(backend), inputs) for backend in ("fused", "reference"))
    assert plain is not None
    torch.testing.assert_close(fused, plain, rtol=1e-8, atol=1e-8)


def seeded(build, backend):
    torch.manual_seed(0)
    return build(backend=backend).double()


def as_function(module, wrap=lambda x: x):
    """`module` as a function of its input and its parameters."""
    names = [name for name, _ in module.named_parameters()]
    return lambda x, *values: func.functional_call(module, dict(zip(names, values, strict=True)), (wrap(x),))


def as_batch(clips):
    template = batch_of(clips, LAYOUT)
    return lambda x: copy.copy(template).update({"x": x.reshape(-1, 3)})


def clips_with_absent_persons():
    clips = random_clips(clips=3, frames=4, joints=3, dtype=torch.float64)
    clips[1:, 1] = 0
    return clips


@pytest.mark.parametrize("derivative", DERIVATIVES + OF_BACKWARD)
@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name, derivative):
    operator, shapes = OPERATORS[name]
    if derivative is per_sample_grad and name in ("norm-of-batch", "norm-counted"):
        # Running statistics that all samples share cannot be updated under vmap, on either backend.
        with pytest.raises(RuntimeError):
            derivative(partial(operator, backend="fused"), normal(*shapes))
        return
    assert_backends_agree(derivative, lambda backend: partial(operator, backend=backend), normal(*shapes))


@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, derivative):
    inputs = *normal((2, 4, 3, 3)), *(p.detach() for p in seeded(LAYERS[name], "auto").parameters())
    assert_backends_agree(derivative, lambda backend: as_function(seeded(LAYERS[name], backend)), inputs)


@pytest.mark.parametrize(
    ("derivative", "training"),
    [*((derivative, False) for derivative in DERIVATIVES), (second_derivative, True), (dual_numbers, True)],
)
@pytest.mark.parametrize("name", MODELS)
def test_models(name, derivative, training):
    clips = clips_with_absent_persons()
    inputs = clips, *(p.detach() for p in seeded(MODELS[name], "auto").parameters())
    assert_backends_agree(
        derivative,
        lambda backend: as_function(seeded(MODELS[name], backend).train(training), as_batch(clips)),
        inputs,
    )


def test_each_absent_person_has_a_tangent_of_its_own():
    clips, model = clips_with_absent_persons(), seeded(MODELS["stgat"], "fused").eval()
    batch = as_batch(clips)
    expected = torch.autograd.functional.jvp(lambda x: model(batch(x)), (clips,), directions([clips]))[1]
    torch.testing.assert_close(dual_numbers(lambda x: model(batch(x)), (clips,)), expected)


@pytest.mark.parametrize(("name", "operators"), [("stgat", 4), ("freqmixformer", 8)])
def test_an_ordinary_step_stays_on_the_kernels(name, operators):
    model = seeded(MODELS[name], "fused")
    with torch.profiler.profile() as profile:
        model(batch_of(clips_with_absent_persons(), LAYOUT)).sum().backward()
    events = {event.key for event in profile.key_averages()}
    calls = {key for key in events if key.startswith("fedgraph::")}
    assert len(calls) == operators
    assert {"_Block", "_BlockBackward"} <= events
    assert all(f"{key}_backward" in calls for key in calls if not key.endswith("_backward"))


@pytest.mark.parametrize("name", LAYERS)
def test_second_derivatives_under_autocast(name):
    def derivative(backend):
        lowered = torch.autocast("cpu", torch.bfloat16)(seeded(LAYERS[name], backend).float())
        x = normal((2, 4, 3, 3))[0].float().requires_grad_()
        (first,) = torch.autograd.grad(lowered(x).float().square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)[0]

    fused, plain = derivative("fused"), derivative("reference")
    assert (fused - plain).norm() < 0.05 * plain.norm()
