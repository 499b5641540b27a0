import pytest
import torch

from fedgraph import ops
from fedgraph.errors import InputError
from fedgraph.ops import backend
from fedgraph.ops.build import loader


@pytest.fixture
def no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "absent-compiler"))
    monkeypatch.setattr(backend, "load_extension", loader.load_extension.__wrapped__)
    caches = backend._resolve, backend._build_failure
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_the_cpu_runs_fused_unless_the_reference_is_asked_for():
    assert [backend.resolve_backend(name, "cpu") for name in backend.BACKENDS] == ["fused-cpu"] * 2 + [
        "reference"
    ]
    assert backend.fallback_reason("cpu") is None


def test_with_no_compiler_auto_says_why_once_and_goes_on(no_compiler, caplog):
    x, weight = torch.randn(2, 3, 4, 5), torch.randn(6, 5)
    for _ in range(2):
        torch.testing.assert_close(ops.pointwise(x, weight, torch.zeros(6)), x @ weight.T)
    (warning,) = caplog.messages
    assert "No C++ compiler" in warning


def test_with_no_compiler_fused_fails(no_compiler):
    with pytest.raises(InputError, match="No C\\+\\+ compiler"):
        backend.resolve_backend("fused", "cpu")


def test_other_devices_fall_back_by_name():
    assert "meta" in backend.fallback_reason("meta")
