"""FreqMixFormer's fused operators against their references in float64."""

from functools import partial

import pytest
import torch

from fedgraph import ops
from fedgraph.errors import InputError
from fedgraph.ops.attention.trial import relative_error

TOLERANCE = {torch.float64: 1e-12, torch.float32: 1e-5, torch.bfloat16: 2e-2, torch.float16: 2e-3}
every_dtype = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)


@pytest.fixture(autouse=True, params=[1, 3], ids="{} threads".format)
def seeded_on_threads(request, threads):
    threads(request.param)
    torch.manual_seed(0)


def maps_inputs(groups=2, maps=3, mixtures=2, joints=5):
    return [
        *torch.randn(2, groups, maps, joints),
        torch.randn(mixtures, maps, joints),
        torch.randn(joints, joints),
    ]


def mix_inputs(sequences=2, frames=3, joints=4, channels=8, subsets=3, parts=4, groups=8, inputs=5):
    return [
        torch.randn(sequences, frames, joints, inputs),
        torch.randn(subsets * channels, inputs) / inputs,
        torch.randn(subsets * channels),
        torch.randn(sequences, subsets, parts, joints, joints),
        torch.randn(subsets, groups, joints, joints),
        torch.randn(3) / joints,
    ]


OPERATORS = {"rank_one_maps": (maps_inputs, 2), "channel_mix": (mix_inputs, 6)}
every_operator = pytest.mark.parametrize("name", OPERATORS)


def as_leaves(name, inputs):
    return [value.detach().requires_grad_(at < OPERATORS[name][1]) for at, value in enumerate(inputs)]


def results(name, inputs, backend="fused"):
    leaves = as_leaves(name, inputs)
    out = getattr(ops, name)(*leaves, backend=backend)
    grad = torch.arange(out.numel()).sin().bfloat16().view(out.shape).to(out.dtype)
    return [out, *torch.autograd.grad(out, [leaf for leaf in leaves if leaf.requires_grad], grad)]


def error(name, inputs, dtype):
    inputs = [value.to(dtype) for value in inputs]
    fused = results(name, inputs)
    assert all(value.dtype == dtype for value in fused)
    return relative_error(fused, results(name, [value.double() for value in inputs], "reference"))


@every_dtype
@pytest.mark.parametrize("sizes", [(1, 1, 1, 1), (4, 7, 4, 25), (2, 2, 3, 16), (2, 7, 4, 71)], ids=str)
def test_rank_one_maps(sizes, dtype):
    assert error("rank_one_maps", maps_inputs(*sizes)[:3], dtype) < TOLERANCE[dtype]
    assert error("rank_one_maps", maps_inputs(*sizes), dtype) < TOLERANCE[dtype]


@every_dtype
@pytest.mark.parametrize(
    "sizes",
    [(1, 1, 1, 1, 1, 1, 1), (2, 5, 25, 40), (1, 2, 71, 8), (2, 131, 3, 80), (3, 4, 4, 21, 2, 3, 7, 70)],
    ids=str,
)
def test_channel_mix(sizes, dtype):
    assert error("channel_mix", mix_inputs(*sizes), dtype) < TOLERANCE[dtype]


def test_huge_scores_of_either_sign_do_not_overflow():
    rows, columns, weight, _ = maps_inputs()
    assert error("rank_one_maps", [rows * 1e6, columns * 1e6, weight], torch.float32) < 1e-5


@every_operator
def test_a_nan_reaches_what_it_reaches_in_the_reference(name):
    for at in {"rank_one_maps": (0, 1), "channel_mix": (0, 3)}[name]:
        inputs = OPERATORS[name][0]()
        inputs[at][1, 0, 2] = torch.nan
        fused, plain = (getattr(ops, name)(*inputs, backend=b).isnan() for b in ("fused", "reference"))
        assert plain.any()
        assert torch.equal(fused, plain)


def library_calls(name, inputs):
    """The operator in `torch.library` with its arguments, and the same for its gradient."""
    forward, backward = (getattr(torch.ops.fedgraph, name + suffix) for suffix in ("", "_backward"))
    arguments = (*inputs, True) if name == "channel_mix" else tuple(inputs)
    outputs = forward(*arguments) if name == "channel_mix" else [forward(*arguments)]
    return (forward, arguments), (backward, tuple(value.detach() for value in (*outputs, *inputs)))


@every_operator
def test_gradcheck_and_opcheck(name):
    leaves = as_leaves(name, [value.double() for value in OPERATORS[name][0]()])
    assert torch.autograd.gradcheck(partial(getattr(ops, name), backend="fused"), leaves, fast_mode=True)
    for operator, arguments in library_calls(name, leaves):
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


@every_operator
def test_strided_and_empty_input(name):
    build = OPERATORS[name][0]
    inputs = build()
    strided = [torch.stack([value, value], dim=-1)[..., 1] for value in inputs]
    torch.testing.assert_close(results(name, strided), results(name, inputs), rtol=0, atol=0)
    _, (_, (empty, *_)) = library_calls(name, build(0))
    assert len(empty) == len(results(name, build(0))[0]) == 0


@every_operator
def test_wrong_arguments_never_reach_a_kernel(name):
    inputs = OPERATORS[name][0]()
    (forward, arguments), (backward, (grad, *saved)) = library_calls(name, inputs)
    for at, value in enumerate(inputs):
        for wrong in (value[..., 1:], value[0], value.double(), value.long()):
            with pytest.raises(InputError, match=r"must|cannot share"):
                forward(*arguments[:at], wrong, *arguments[at + 1 :])
    with pytest.raises(InputError, match="`grad` must have shape"):
        backward(grad[1:], *saved)
