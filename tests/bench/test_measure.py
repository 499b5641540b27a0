"""The harness, on a clock that only the variants move."""

from types import SimpleNamespace

import pytest
import torch

from fedgraph.bench import timing
from fedgraph.bench.measure import Variant, Workload, measure
from fedgraph.bench.shapes import differentiated
from fedgraph.errors import RunError

CPU = torch.device("cpu")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, calls=[])
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


def taking(clock, name, seconds):
    remaining = iter(seconds)

    def forward():
        clock.calls.append(name)
        clock.now += next(remaining)
        return torch.ones(1)

    return Variant(forward, lambda out: None)


def test_variants_take_turns_after_a_warm_up_that_does_not_count(clock):
    variants = {"a": taking(clock, "a", [100, 4, 8, 6]), "b": taking(clock, "b", [100, 2, 2, 2])}
    slow, fast = measure("case", Workload(variants, flops=12 * 10**9), CPU, seconds=0)
    assert clock.calls == ["a", "b"] * 4
    assert (slow.seconds, slow.spread, slow.speedup, slow.gflops) == (6, 2 / 6, 1, 2)
    assert (fast.seconds, fast.spread, fast.speedup, fast.gflops) == (2, 0, 3, 6)


def test_quick_work_repeats_until_the_time_is_up(clock):
    (row,) = measure("case", Workload({"a": taking(clock, "a", [1] * 20)}, flops=None), CPU, seconds=9.5)
    assert (row.repeats, row.gflops) == (10, None)


@pytest.mark.parametrize(
    "wrong",
    [lambda x: 1.01 * x, lambda x: 2 * x - x.detach(), lambda x: x * torch.nan],
    ids=["output", "gradient", "nan"],
)
def test_a_variant_that_disagrees_is_not_timed(wrong):
    x, grad = torch.randn(2, 5)
    variants = {"right": differentiated(torch.clone, [x], grad), "wrong": differentiated(wrong, [x], grad)}
    with pytest.raises(RunError, match="wrong differs from the baseline"):
        measure("case", Workload(variants, flops=None), CPU, seconds=0)


def test_kept_memory_counts_each_storage_once_and_no_parameter():
    x, weight = torch.randn(10, requires_grad=True), torch.randn(10, requires_grad=True)
    with timing.saved_for_backward([weight]) as sizes:
        (x * weight).exp() + x[:5].square().sum()
    assert sorted(sizes.values()) == [x.nbytes, x.nbytes]
