"""Backend `auto` on a GPU. The CPU stands in for it, and references for its kernels."""

from types import SimpleNamespace

import pytest
import torch

from fedgraph.ops.attention import gpu_selection, trial

DEVICE = torch.device("cpu")


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = SimpleNamespace(name="A", build="one", fault=lambda y: y, seconds=[1.0, 2.0], runs=0)

    def kernel(inputs):
        gpu.runs += 1
        return gpu.fault(trial.reference_per_clip(inputs))

    monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: gpu.name)
    monkeypatch.setattr(
        gpu_selection, "load_extension", lambda kind: SimpleNamespace(__file__=f"{gpu.build}/a.so")
    )
    for name in ("CHECKED_SIZES", "TIMED_SIZES"):
        monkeypatch.setattr(gpu_selection, name, trial.Sizes(joints=5, inputs=4, outputs=4))
    monkeypatch.setattr(trial, "fused_per_clip", kernel)
    monkeypatch.setattr(trial, "fused_per_frame", trial.reference_per_frame)
    monkeypatch.setattr(trial, "best_seconds", lambda forms, inputs: gpu.seconds)
    return gpu


def raising(error):
    def fault(y):
        raise error

    return fault


def test_right_and_faster_is_chosen_and_remembered(gpu):
    assert gpu_selection.gpu_fallback_reason(DEVICE) is None
    gpu.runs, gpu.seconds = 0, [3.0, 2.0]
    assert gpu_selection.gpu_fallback_reason(DEVICE) is None
    assert gpu.runs == 0
    assert "1.50 times as long" in gpu_selection.gpu_fallback_reason(DEVICE, afresh=True)
    gpu.seconds = [1.0, 2.0]
    assert "1.50 times as long" in gpu_selection.gpu_fallback_reason(DEVICE)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda y: y * 1.001, "differ from the reference by 0.001 in torch.float32"),
        (lambda y: y * torch.nan, "by inf"),
        (lambda y: 2 * y - y.detach(), "differ"),  # only the gradients are wrong
        (lambda y: y * 1.1 if y.dtype == torch.float16 else y, "in torch.float16"),
        (raising(RuntimeError("no kernel image\nmore")), "failed (no kernel image)"),
    ],
)
def test_a_faster_but_wrong_kernel_is_refused(gpu, fault, reason):
    gpu.fault = fault
    assert reason in gpu_selection.gpu_fallback_reason(DEVICE)


@pytest.mark.parametrize("change", ["name", "build"])
def test_another_gpu_or_build_is_tried_again(gpu, change):
    gpu_selection.gpu_fallback_reason(DEVICE)
    gpu.seconds = [3.0, 2.0]
    setattr(gpu, change, "other")
    assert gpu_selection.gpu_fallback_reason(DEVICE) is not None


def test_a_full_gpu_is_not_remembered(gpu):
    gpu.fault = raising(torch.OutOfMemoryError())
    assert "too little free" in gpu_selection.gpu_fallback_reason(DEVICE)
    gpu.fault = lambda y: y
    assert gpu_selection.gpu_fallback_reason(DEVICE) is None


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 99, "reason": "old"}'])
def test_a_damaged_choice_is_replaced(gpu, text):
    gpu_selection.gpu_fallback_reason(DEVICE)
    path = gpu_selection._choice_path(DEVICE)
    path.write_text(text)
    assert gpu_selection.gpu_fallback_reason(DEVICE) is None
    assert path.read_text() != text


def test_an_unwritable_cache_is_a_warning(gpu, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert gpu_selection.gpu_fallback_reason(DEVICE) is None
    assert "Cannot remember" in caplog.text


def test_the_callers_modes_and_generator_do_not_matter(gpu):
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        assert gpu_selection.gpu_fallback_reason(DEVICE) is None
    assert torch.equal(torch.get_rng_state(), state)


def test_each_form_gets_its_own_best_time(monkeypatch):
    clock = iter([0, 5, 5, 7, 7, 8, 8, 12])
    monkeypatch.setattr(trial, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    inputs = trial.make_inputs(trial.Sizes(joints=3), DEVICE, torch.float32)
    assert trial.best_seconds([trial.reference_per_clip, trial.reference_per_frame], inputs, repeats=2) == [
        1,
        2,
    ]
