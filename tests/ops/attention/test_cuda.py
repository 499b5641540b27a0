"""The CUDA operators through torch's dispatcher: on a GPU, and on the CPU with the kernels on the shim.

`make gpu-check` runs this file with only torch, PyG, pybind11, ninja and pytest installed.
"""

import sys
from functools import partial

import pytest
import torch

from fedgraph import ops
from fedgraph.errors import InputError
from fedgraph.ops.attention import cuda, gpu_selection, trial
from fedgraph.ops.attention.trial import Sizes
from fedgraph.ops.build import loader
from fedgraph.ops.build.extension import Extension, read_sources
from fedgraph.paths import bundled_dir

GPU = torch.device("cuda")
SMALL = Sizes(joints=7, frames=3, inputs=8, outputs=16)
FORMS = [trial.fused_per_clip, trial.fused_per_frame]
CASES = {
    "one-frame": Sizes(frames=1, joints=18, inputs=8),
    "two-frames": Sizes(frames=2, joints=20, inputs=8),
    "odd-frames": Sizes(frames=7, joints=25, heads=8, inputs=16, outputs=16),
    "71-joints": Sizes(frames=3, joints=71, inputs=8),
    "130-joints": Sizes(clips=1, frames=2, joints=130, heads=1, inputs=8, outputs=8),
    "odd-channels": Sizes(joints=7, heads=3, head_width=5, inputs=3, outputs=9),
    "many-channels": Sizes(clips=1, joints=5, heads=1, head_width=72, inputs=136, outputs=140),
    "window-1": SMALL._replace(window=1),
    "window-5": SMALL._replace(window=5),
    "one-of-each": Sizes(1, 1, 1, 1, 3, 1, 1, 1),
}

every_dtype = pytest.mark.parametrize("dtype", gpu_selection.CHECKED_DTYPES, ids=str)
on_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
only_on_gpu = pytest.mark.parametrize("device", [pytest.param("gpu", marks=on_gpu)], indirect=True)


@pytest.fixture(scope="session")
def shim():
    """The real binding and kernels, compiled as C++ against the shim's headers."""
    if sys.platform != "linux":
        pytest.skip("the shim needs Linux")
    sources = read_sources(bundled_dir("csrc") / "cuda") | read_sources(
        bundled_dir("csrc") / "tests" / "shim"
    )
    sources = {name + ".cpp" * name.endswith(".cu"): text for name, text in sources.items()}
    return loader._load_or_build(Extension("cpu", "generic", sources))


@pytest.fixture(params=[pytest.param("shim", marks=pytest.mark.slow), pytest.param("gpu", marks=on_gpu)])
def device(request, monkeypatch):
    if request.param == "gpu":
        yield GPU
        return
    kernels = request.getfixturevalue("shim")
    monkeypatch.setattr(cuda, "load_extension", lambda kind: kernels)
    monkeypatch.setattr(cuda, "_current_stream", lambda: 0)
    with torch.library._scoped_library("fedgraph", "IMPL") as library:
        for implementation in cuda.IMPLEMENTATIONS:
            library.impl(implementation.__name__, implementation, "CPU", allow_override=True)
        yield torch.device("cpu")


def identical(first, second):
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


@every_dtype
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_the_reference(device, case, dtype):
    inputs = trial.make_inputs(CASES[case], device, dtype)
    inputs["x"][1:] = 0  # an absent person
    inputs["mask"][0, :2] = False  # a source with only itself, and one with nothing
    inputs["mask"][0, 0, 0] = True
    assert trial.attention_error(inputs) < trial.tolerance(device, dtype)


def test_large_scores_do_not_overflow(device):
    inputs = trial.make_inputs(SMALL, device, torch.float32)
    inputs["query"] *= 300
    assert trial.attention_error(inputs) < 1e-3


def test_tf32_is_used_only_when_allowed(device):
    inputs = trial.make_inputs(SMALL, device, torch.float32)
    assert trial.attention_error(inputs) < 1e-5
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    try:
        assert 1e-5 < trial.attention_error(inputs) < 5e-3
    finally:
        torch.backends.cuda.matmul.fp32_precision = before


@pytest.mark.parametrize("form", FORMS)
def test_strides_and_offsets_change_nothing(device, form):
    inputs = trial.make_inputs(SMALL, device, torch.float32)
    expected = trial.forward_and_backward(form, inputs)
    strided = {name: torch.stack([value, value], -1)[..., 1] for name, value in inputs.items()}
    offset = {
        name: torch.cat([value.new_zeros(1), value.flatten()])[1:].view_as(value)
        for name, value in inputs.items()
    }
    for variant in (strided, offset):
        torch.testing.assert_close(trial.forward_and_backward(form, variant), expected)


@pytest.mark.parametrize("form", FORMS)
def test_a_nan_reaches_its_own_windows_and_no_others(device, form):
    inputs = trial.make_inputs(SMALL._replace(frames=7), device, torch.float32)
    inputs["x"][0, 3, 0, 0] = torch.nan
    spoilt = form(inputs).isnan().flatten(2).any(2)
    assert spoilt.nonzero().tolist() == [[0, 2], [0, 3], [0, 4]]


@pytest.mark.parametrize("form", FORMS)
def test_no_clips(device, form):
    y, *gradients = trial.forward_and_backward(
        form, trial.make_inputs(SMALL._replace(clips=0), device, torch.float32)
    )
    assert y.shape == (0, SMALL.frames, SMALL.joints, SMALL.outputs)
    assert not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_opcheck(device, dtype):
    inputs = trial.make_inputs(SMALL, device, dtype)
    grad = inputs.pop("grad")
    x, *attention, weight, bias = (
        value.requires_grad_(value.is_floating_point()) for value in inputs.values()
    )
    graph = torch.ops.fedgraph.window_graph(*attention)[0].detach().requires_grad_()
    for operator, arguments in [
        (torch.ops.fedgraph.window_graph, attention),
        (torch.ops.fedgraph.window_mix, [x, graph, weight, bias]),
        (torch.ops.fedgraph.frame_attention, [x, *attention, weight, bias]),
        (
            torch.ops.fedgraph.window_graph_backward,
            [t.detach() for t in (graph, *attention[:4], graph, attention[5])],
        ),
        (torch.ops.fedgraph.window_mix_backward, [t.detach() for t in (grad, x, graph, weight)]),
        (torch.ops.fedgraph.frame_attention_backward, [t.detach() for t in (grad, x, *attention, weight)]),
    ]:
        assert set(torch.library.opcheck(operator, tuple(arguments)).values()) == {"SUCCESS"}


def test_wrong_arguments_never_reach_a_kernel(device):
    inputs = trial.make_inputs(SMALL, device, torch.float32)
    x, graph = inputs["x"], inputs["prior"].expand(SMALL.clips, -1, -1, -1)
    with pytest.raises(InputError, match="`weight` must have shape"):
        torch.ops.fedgraph.window_mix(x, graph, inputs["weight"][:, 1:], inputs["bias"])
    with pytest.raises(InputError, match="`grad` must have shape"):
        torch.ops.fedgraph.window_mix_backward(inputs["grad"][1:], x, graph, inputs["weight"])
    with pytest.raises(InputError, match="no float64"):
        torch.ops.fedgraph.window_mix(*(t.double() for t in (x, graph, inputs["weight"], inputs["bias"])))


def test_the_trial_of_backend_auto_finds_no_fault(device, monkeypatch):
    if device.type == "cpu":
        monkeypatch.setattr(gpu_selection, "TIMED_SIZES", SMALL)
    reason = gpu_selection._check_and_time(device)
    assert reason is None or "times as long" in reason


@only_on_gpu
@every_dtype
@pytest.mark.parametrize("joints", [25, 71])
def test_paper_size_is_right_and_reproducible(device, joints, dtype):
    inputs = trial.make_inputs(Sizes(4, 128, joints, 8, 3, 16, 64, 128), device, dtype)
    assert trial.attention_error(inputs) < trial.tolerance(device, dtype)
    for form in FORMS:
        first = trial.forward_and_backward(form, inputs)
        assert all(identical(trial.forward_and_backward(form, inputs), first) for _ in range(5))


@only_on_gpu
@pytest.mark.parametrize("form", FORMS)
def test_runs_on_the_current_stream(device, form):
    inputs = trial.make_inputs(SMALL, device, torch.float32)
    expected = trial.forward_and_backward(form, inputs)
    late = {name: torch.zeros_like(value) for name, value in inputs.items()}
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # a kernel on any other stream would read the zeros
        for name, value in inputs.items():
            late[name].copy_(value)
        assert identical(trial.forward_and_backward(form, late), expected)


@only_on_gpu
@pytest.mark.parametrize("form", FORMS)
def test_neither_z_nor_the_graphs_of_frames_are_stored(device, form):
    n = Sizes(4, 128, 71, 8, 3, 1, 64, 8)
    inputs = trial.make_inputs(n, device, torch.float32)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    trial.forward_and_backward(form, inputs)
    assert torch.cuda.max_memory_allocated() - before < n.heads * inputs["x"].nbytes / 2


@only_on_gpu
@pytest.mark.parametrize("backend", ["auto", "fused"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_public_operators_under_autocast(device, backend, dtype):
    inputs = trial.make_inputs(SMALL, device, torch.float32)
    del inputs["grad"]
    attend = partial(
        ops.frame_attention, *(v.to(dtype) if v.is_floating_point() else v for v in inputs.values())
    )
    with torch.autocast("cuda", torch.bfloat16):
        y = attend(backend=backend)
    assert y.dtype == (torch.bfloat16 if dtype == torch.float32 else dtype)
    assert trial.relative_error([y], [attend(backend="reference")]) < trial.tolerance(device, y.dtype)
