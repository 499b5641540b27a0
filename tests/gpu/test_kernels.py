"""The CUDA kernels against their references: on a GPU, and on the shim."""

import pytest
import torch

from fedgraph.ops import gpu_selection, gpu_trial
from fedgraph.ops.attention.trial import Sizes, relative_error, tolerance
from fedgraph.ops.gpu_trial import Cases
from fedgraph.ops.precision import gpu_settings
from tests.gpu.conftest import only_on_gpu

SMALL = Sizes(joints=7, frames=3, inputs=8, outputs=8)
SIZES = {
    "one-frame": Sizes(frames=1, joints=18, inputs=8),
    "two-frames": Sizes(frames=2, joints=20, inputs=8),
    "eight-heads": Sizes(frames=7, joints=25, heads=8, inputs=16, outputs=16),
    "71-joints": Sizes(frames=3, joints=71, inputs=8),
    "130-joints": Sizes(clips=1, frames=2, joints=130, heads=1, inputs=8, outputs=8),
    "odd-channels": Sizes(joints=7, heads=3, head_width=5, inputs=4, outputs=9),
    "many-channels": Sizes(clips=1, joints=5, heads=1, head_width=72, inputs=136, outputs=140),
    "sums-in-parts": Sizes(clips=1, frames=140, joints=5, heads=1, inputs=8, outputs=8),
    "window-1": SMALL._replace(window=1),
    "window-5": SMALL._replace(window=5),
    "window-beyond-the-clip": SMALL._replace(window=9),
    "one-joint": Sizes(2, 2, 1, 1, 3, 1, 1, 1),
}
every_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
every_kernel = pytest.mark.parametrize("kind", ["attention", "norm", "block"])


def case(kind, device, sizes=SMALL, dtype=torch.float32):
    return getattr(Cases(sizes, device, dtype), kind)()


def identical(first, second):
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


@every_dtype
@pytest.mark.parametrize("sizes", SIZES)
def test_they_agree_with_the_reference(device, sizes, dtype):
    assert gpu_trial.largest_error(SIZES[sizes], device, dtype) < tolerance(device, dtype)


@pytest.mark.parametrize("slope", [0.0, 1.0])
@pytest.mark.parametrize("training", [True, False])
def test_each_form_of_batch_norm(device, training, slope):
    assert Cases(SMALL, device, torch.float32).norm(training=training, slope=slope).error() < 1e-5


def test_a_large_mean_does_not_cancel_the_variance(device):
    norm = case("norm", device)
    norm.inputs[0] += 1000
    assert norm.error() < 1e-3


def test_large_scores_do_not_overflow(device):
    attention = case("attention", device)
    attention.inputs[1] *= 300
    assert attention.error() < 1e-3


def test_tf32_is_used_only_when_allowed(device):
    assert case("attention", device).error() < 1e-5
    with gpu_settings("tf32"):
        assert 1e-5 < case("attention", device).error() < 5e-3


@every_kernel
def test_strides_and_offsets_change_nothing(device, kind):
    plain = case(kind, device)
    for changed in (
        lambda value: torch.stack([value, value], -1)[..., 1],
        lambda value: torch.cat([value.new_zeros(1), value.flatten()])[1:].view_as(value),
    ):
        other = plain._replace(inputs=list(map(changed, plain.inputs)), grad=changed(plain.grad))
        assert relative_error(other.results(other.fused), plain.results(plain.fused)) < 1e-3


def test_a_nan_stays_in_its_own_clip(device):
    attention = case("attention", device)
    attention.inputs[0][0, 1, 0, 0] = torch.nan
    assert attention.fused(*attention.inputs).isnan().flatten(1).any(1).tolist() == [True, False]


@pytest.mark.parametrize("precision", ["fp32", "tf32", "bf16"])
def test_the_trial_of_backend_auto_finds_no_fault(device, monkeypatch, request, precision):
    if "shim" in request.node.name:
        monkeypatch.setattr(gpu_selection, "TIMED_SIZES", SMALL)
    reason = gpu_selection._check_and_time(device, precision)
    assert reason is None or "times as long" in reason


@only_on_gpu
@every_dtype
@pytest.mark.parametrize("joints", [25, 71])
def test_paper_size_is_right_and_repeats(device, joints, dtype):
    sizes = Sizes(4, 128, joints, 8, 3, 16, 128, 128)
    assert case("attention", device, sizes, dtype).error() < tolerance(device, dtype)
    block = case("block", device, sizes, dtype)
    with gpu_settings("fp32"):
        first = block.results(block.fused)
        assert first[0].isfinite().all()
        assert all(identical(block.results(block.fused), first) for _ in range(5))


@only_on_gpu
@pytest.mark.parametrize("kind", ["attention", "norm"])
def test_they_run_on_the_current_stream(device, kind):
    early = case(kind, device)
    expected = early.results(early.fused)
    late = early._replace(inputs=[torch.zeros_like(value) for value in early.inputs])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # a kernel on any other stream would read the zeros
        torch._foreach_copy_(late.inputs, early.inputs)
        assert relative_error(late.results(late.fused), expected) < 1e-5
