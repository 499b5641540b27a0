"""What a training step asks of a GPU, counted on a simulated one. docs/gpu.md gives the method."""

from functools import cache

import pytest
import torch

from benchmarks.gpu_counts import step_counts
from tests.gpu.simulated import GPU, simulated_gpu

pytestmark = pytest.mark.slow
counted = cache(step_counts)


@pytest.mark.parametrize("absent", [False, True])
@pytest.mark.parametrize("model", ["stgat", "freqmixformer"])
def test_the_kernels_halve_the_bytes_and_the_launches(model, absent):
    ours, eager = counted(model, "fused", absent), counted(model, "eager", False)
    assert ours.bytes <= eager.bytes / 2
    assert ours.launches <= eager.launches / 2
    assert (ours.waits, ours.nondeterministic) == ([], [])


@pytest.mark.parametrize("absent", [False, True])
@pytest.mark.parametrize("model", ["stgat", "freqmixformer"])
def test_without_nvcc_no_more_bytes_move_than_in_the_eager_model(model, absent):
    plain = counted(model, "reference", absent)
    assert plain.bytes <= counted(model, "eager", False).bytes
    assert (plain.waits, plain.nondeterministic) == ([], [])


@pytest.mark.parametrize(
    "wait", [float, lambda x: x.cpu(), lambda x: x[x > 0], lambda x: torch.ones(3).to(x.device)]
)
def test_a_planted_wait_is_seen(wait):
    with simulated_gpu() as gpu:
        x = torch.ones(1, device=GPU)
        assert gpu.waits == []
        wait(x)
    assert len(gpu.waits) == 1


def test_planted_faults_are_seen():
    with simulated_gpu() as gpu:
        x = torch.ones(4, device=GPU, requires_grad=True)
        doubled = x * 2
        assert (gpu.launches["mul"], gpu.bytes["mul"]) == (1, 32)
        doubled.index_select(0, torch.zeros(3, dtype=torch.long, device=GPU)).sum().backward()
        assert gpu.nondeterministic == ["index_add"]
        with pytest.raises(RuntimeError, match="two devices"):
            x + torch.ones(4)
