"""Backend `auto` on a GPU. The CPU stands in for it, and references for its kernels."""

from types import SimpleNamespace

import pytest
import torch

from fedgraph.ops import gpu_selection, gpu_trial
from fedgraph.ops.attention.reference import attention_layer
from fedgraph.ops.attention.trial import Sizes

DEVICE = torch.device("cpu")


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = SimpleNamespace(name="A", build="one", fault=lambda y: y, seconds=[1.0, 2.0], runs=0)

    def kernel(x, wiring, *parameters):
        gpu.runs += 1
        return gpu.fault(attention_layer(x, gpu_trial.Weights(*parameters), wiring))

    def norm(cases):
        case = real_norm(cases)
        return case._replace(fused=case.reference)

    real_norm = gpu_trial.Cases.norm
    monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: gpu.name)
    monkeypatch.setattr(
        gpu_selection, "load_extension", lambda kind: SimpleNamespace(__file__=f"{gpu.build}/a.so")
    )
    for name in ("CHECKED_SIZES", "TIMED_SIZES"):
        monkeypatch.setattr(gpu_selection, name, Sizes(joints=5, inputs=4, outputs=4))
    monkeypatch.setattr(gpu_trial, "AttentionLayer", SimpleNamespace(apply=kernel))
    monkeypatch.setattr(gpu_trial.Cases, "norm", norm)
    monkeypatch.setattr(gpu_trial.Case, "best_seconds", lambda case: gpu.seconds)
    return gpu


def reason(precision="fp32", **options):
    return gpu_selection.gpu_fallback_reason(DEVICE, precision, **options)


def raising(error):
    def fault(y):
        raise error

    return fault


def test_right_and_faster_is_chosen_and_remembered(gpu):
    assert reason() is None
    gpu.runs, gpu.seconds = 0, [3.0, 2.0]
    assert reason() is None
    assert gpu.runs == 0
    assert "1.50 times as long" in reason(afresh=True)
    gpu.seconds = [1.0, 2.0]
    assert "1.50 times as long" in reason()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda y: y * 1.001, "differ from the reference by 0.001 in fp32"),
        (lambda y: y * torch.nan, "by inf"),
        (lambda y: 2 * y - y.detach(), "differ"),  # only the gradients are wrong
        (raising(RuntimeError("no kernel image\nmore")), "failed (no kernel image)"),
    ],
)
def test_a_faster_but_wrong_kernel_is_refused(gpu, fault, message):
    gpu.fault = fault
    assert message in reason()


def test_each_precision_has_its_own_choice(gpu):
    gpu.fault = lambda y: y * 1.2 if y.dtype == torch.bfloat16 else y
    assert reason("fp32") is None
    assert "in bf16" in reason("bf16")


@pytest.mark.parametrize("change", ["name", "build"])
def test_another_gpu_or_build_is_tried_again(gpu, change):
    reason()
    gpu.seconds = [3.0, 2.0]
    setattr(gpu, change, "other")
    assert reason() is not None


def test_a_full_gpu_is_not_remembered(gpu):
    gpu.fault = raising(torch.OutOfMemoryError())
    assert "too little free" in reason()
    gpu.fault = lambda y: y
    assert reason() is None


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 99, "reason": "old"}'])
def test_a_damaged_choice_is_replaced(gpu, text):
    reason()
    path = gpu_selection._choice_path(DEVICE, "fp32")
    path.write_text(text)
    assert reason() is None
    assert path.read_text() != text


def test_an_unwritable_cache_is_a_warning(gpu, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert reason() is None
    assert "Cannot remember" in caplog.text


def test_the_callers_modes_and_generator_do_not_matter(gpu):
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        assert reason() is None
    assert torch.equal(torch.get_rng_state(), state)


def test_each_form_gets_its_own_best_time(monkeypatch):
    clock = iter([0, 5, 5, 7, 7, 8, 8, 12])
    monkeypatch.setattr(gpu_trial, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    case = gpu_trial.Case(torch.sin, torch.cos, [torch.ones(1)], torch.ones(1))
    assert case.best_seconds(repeats=2) == (1, 2)
