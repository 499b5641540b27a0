import pytest
import torch

from fedgraph import ops
from fedgraph.errors import InputError
from fedgraph.ops import cpu
from fedgraph.ops.attention import trial
from fedgraph.ops.attention.trial import Sizes
from fedgraph.ops.build import loader

CPU = torch.device("cpu")
SMALL = Sizes(joints=7, frames=3, inputs=8, outputs=16)
TINY = Sizes(clips=2, frames=3, joints=3, heads=2, head_width=2, inputs=3, outputs=2)
CASES = {
    "one-frame": Sizes(frames=1, joints=18, inputs=8),
    "two-frames": Sizes(frames=2, joints=20, inputs=8),
    "odd-frames": Sizes(clips=3, frames=37, joints=25, heads=8, head_width=4, inputs=32, outputs=64),
    "71-joints": Sizes(frames=5, joints=71, inputs=8),
    "300-joints": Sizes(clips=1, frames=2, joints=300, heads=1, inputs=4, outputs=4),
    "odd-channels": Sizes(joints=7, heads=3, head_width=5, inputs=3, outputs=9),
    "many-channels": Sizes(clips=1, joints=5, heads=3, head_width=40, inputs=136, outputs=270),
    "window-1": SMALL._replace(window=1),
    "window-5": SMALL._replace(window=5),
    "window-wider-than-the-clip": SMALL._replace(window=19),
    "one-of-each": Sizes(1, 1, 1, 1, 3, 1, 1, 1),
}
GRAPH = ("query", "key", "query_pad", "gate", "prior", "mask")

every_form = pytest.mark.parametrize("form", [trial.fused_per_clip, trial.fused_per_frame])
every_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)


@every_dtype
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_the_reference(case, dtype):
    inputs = trial.make_inputs(CASES[case], CPU, dtype)
    inputs["x"][1:2] = 0  # an absent person
    inputs["mask"][0, :2] = False  # a source with only itself, and one with nothing
    inputs["mask"][0, 0, 0] = True
    assert trial.attention_error(inputs) < trial.tolerance(CPU, dtype)


@pytest.mark.parametrize("count", [1, 3, 7])
def test_any_number_of_threads_shares_the_work(threads, count):
    threads(count)
    assert trial.attention_error(trial.make_inputs(CASES["71-joints"], CPU, torch.float32)) < 5e-5


@every_form
def test_the_same_threads_give_the_same_bits(threads, form):
    threads(3)
    inputs = trial.make_inputs(CASES["odd-frames"], CPU, torch.float32)
    first, second = (trial.forward_and_backward(form, inputs) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_large_scores_do_not_overflow():
    inputs = trial.make_inputs(SMALL, CPU, torch.float32)
    inputs["query"] *= 300
    assert trial.attention_error(inputs) < 1e-3


@every_form
@pytest.mark.parametrize("name", ["x", "query", "key"])
def test_a_nan_reaches_its_own_sequence_and_no_other(form, name):
    inputs = trial.make_inputs(SMALL, CPU, torch.float32)
    inputs[name][0, -1, -1, -1] = torch.nan
    y = form(inputs)
    assert y[0].isnan().any()
    assert y[1].isfinite().all()


@every_form
@every_dtype
def test_strides_and_offsets_change_nothing(form, dtype):
    inputs = trial.make_inputs(SMALL, CPU, dtype)
    expected = trial.forward_and_backward(form, inputs)
    strided = {name: torch.stack([value, value], -1)[..., 1] for name, value in inputs.items()}
    offset = {name: torch.cat([v.new_zeros(1), v.flatten()])[1:].view_as(v) for name, v in inputs.items()}
    for variant in (strided, offset):
        torch.testing.assert_close(trial.forward_and_backward(form, variant), expected, rtol=0, atol=0)


@every_form
def test_gradcheck(form):
    inputs = trial.make_inputs(TINY, CPU, torch.float32)
    leaves = {
        name: value.double().requires_grad_()
        for name, value in inputs.items()
        if name not in ("mask", "grad")
    }
    assert torch.autograd.gradcheck(
        lambda *values: form(inputs | dict(zip(leaves, values, strict=True))), tuple(leaves.values())
    )


@pytest.mark.parametrize(
    ("operator", "names"),
    [
        ("window_graph", GRAPH),
        ("window_mix", ("x", "graph", "weight", "bias")),
        ("frame_attention", ("x", *GRAPH, "weight", "bias")),
    ],
)
def test_opcheck(operator, names):
    inputs = trial.make_inputs(TINY, CPU, torch.float32)
    inputs["graph"] = ops.window_graph(*(inputs[name] for name in GRAPH))
    arguments = tuple(inputs[name].requires_grad_(name != "mask") for name in names)
    results = torch.library.opcheck(getattr(torch.ops.fedgraph, operator), arguments)
    assert set(results.values()) == {"SUCCESS"}


@every_form
def test_backward_keeps_nothing_larger_than_the_activations(form):
    inputs = trial.make_inputs(
        Sizes(frames=64, joints=25, heads=8, inputs=64, outputs=64), CPU, torch.float32
    )
    inputs["x"].requires_grad_(), inputs["query"].requires_grad_()
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
        form(inputs)
    assert max(sizes) == inputs["x"].numel()


@pytest.mark.parametrize("name", ["key", "query_pad", "gate", "prior", "mask", "weight", "bias"])
@every_form
def test_the_raw_operators_refuse_a_wrong_shape_or_dtype(form, name):
    inputs = trial.make_inputs(SMALL, CPU, torch.float32)
    for wrong in (inputs[name][..., 1:], inputs[name].double()):
        with pytest.raises(InputError):
            form(inputs | {name: wrong})


@pytest.mark.parametrize("empty", [Sizes(clips=0), Sizes(frames=0)])
def test_empty_input_gives_empty_output(empty):
    inputs = trial.make_inputs(empty, CPU, torch.float32)
    scores = [inputs[name] for name in GRAPH]
    projection = inputs["weight"], inputs["bias"]
    graph = ops.window_graph(*scores, backend="fused")
    assert ops.window_mix(inputs["x"], graph, *projection, backend="fused").shape == inputs["grad"].shape
    assert (
        ops.frame_attention(inputs["x"], *scores, *projection, backend="fused").shape == inputs["grad"].shape
    )


def test_bfloat16_has_kernels_exactly_where_the_processor_multiplies_it():
    native = "avx512-bf16" in loader.load_extension("cpu").__file__
    assert (cpu.kernels_for(torch.bfloat16) is not None) == native
