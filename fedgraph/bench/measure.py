"""Checks that the implementations of one case agree, and times them together."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from fedgraph.bench.timing import saved_for_backward, time_interleaved
from fedgraph.errors import RunError

OURS = "fedgraph"


@dataclass
class Variant:
    """One implementation of a case's work.

    Args:
        forward: Computes the output from inputs that it holds.
        backward: Does the rest of a step, given that output.
        parameters: Tensors that do not count as memory kept for backward.
        observe: Turns the output of a finished step into the tensors that all variants must agree on.
    """

    forward: Callable[[], Tensor]
    backward: Callable[[Tensor], None]
    parameters: Sequence[Tensor] = ()
    observe: Callable[[Tensor], list[Tensor]] = field(default=lambda out: [out])

    def step(self) -> None:
        self.backward(self.forward())


@dataclass
class Workload:
    """Variants by name, the baseline first, and the operations that a step needs at the least.

    `flops` is None for work that holds no matrix product.
    """

    variants: dict[str, Variant]
    flops: int | None
    dtype: torch.dtype = torch.float32


@dataclass(frozen=True)
class Measurement:
    """One variant's figures.

    Attributes:
        seconds: The median time of a step.
        spread: The range of the middle half of the times, over the median.
        speedup: The baseline's median time over this one's.
        share_of_peak: Of the float32 peak. None in another precision, or without a peak.
        error: The largest relative distance of an output or input gradient from the baseline's.
    """

    case: str
    variant: str
    precision: str
    seconds: float
    spread: float
    repeats: int
    speedup: float
    gflops: float | None
    saved_bytes: int
    error: float
    share_of_peak: float | None = None


def measure(case: str, work: Workload, device: torch.device, seconds: float) -> list[Measurement]:
    """Check that the variants agree, in a step that also warms them up, and then time them."""
    saved_bytes, errors = _check_agreement(case, work, device)
    times = time_interleaved({name: variant.step for name, variant in work.variants.items()}, device, seconds)
    baseline = statistics.median(next(iter(times.values())))
    measurements = []
    for name, samples in times.items():
        lower, median, upper = statistics.quantiles(samples, n=4, method="inclusive")
        gflops = work.flops / median / 1e9 if work.flops else None
        measurements.append(
            Measurement(
                case=case,
                variant=name,
                precision=str(work.dtype).removeprefix("torch."),
                seconds=median,
                spread=(upper - lower) / median,
                repeats=len(samples),
                speedup=baseline / median,
                gflops=gflops,
                saved_bytes=saved_bytes[name],
                error=errors[name],
            )
        )
    return measurements


def _check_agreement(
    case: str, work: Workload, device: torch.device
) -> tuple[dict[str, int], dict[str, float]]:
    saved_bytes, errors = {}, {}
    expected: list[Tensor] = []
    for name, variant in work.variants.items():
        with saved_for_backward(variant.parameters) as sizes:
            out = variant.forward()
        saved_bytes[name] = sum(sizes.values())
        variant.backward(out)
        observed = [tensor.detach().float() for tensor in variant.observe(out)]
        expected = expected or observed
        distances = [(a - b).norm() / b.norm() for a, b in zip(observed, expected, strict=True)]
        errors[name] = torch.stack(distances).max().item()
        if not errors[name] <= _tolerance(work.dtype, device):
            raise RunError(
                f"In case {case}, {name} differs from the baseline by {errors[name]:.1e}, so its time would "
                "mean nothing. Run `fedgraph doctor` to check the kernels."
            )
    return saved_bytes, errors


def _tolerance(dtype: torch.dtype, device: torch.device) -> float:
    if dtype != torch.float32:
        return 5e-2
    # cuDNN's convolutions, which the baselines use, round to TF32 by default.
    return 1e-2 if device.type == "cuda" else 1e-3
