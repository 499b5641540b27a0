"""Finds the CPU kernels for a dtype, and registers them as implementations of the operators."""

import time
from collections.abc import Callable
from functools import cache, wraps
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch import Tensor

from fedgraph.ops.build.loader import load_extension

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

_PEAK_ROUNDS = 1_000_000
_PEAK_TRIALS = 5


@cache
def kernels_for(dtype: torch.dtype) -> ModuleType | None:
    """The kernels for activations of `dtype`, or None if this processor has no arithmetic in it."""
    return getattr(load_extension("cpu"), str(dtype).removeprefix("torch."), None)


def cpu_kernel(
    *, activations: tuple[int, ...], source: int = 0
) -> Callable[[Implementation], Implementation]:
    """Register `implementation(kernels, *arguments)` as the operator of its name, on the CPU.

    It gets contiguous tensors. Activations that the kernels do not take are widened to float32 for it.

    Args:
        activations: The positions of the results that have the activations' dtype.
        source: The position of an argument that has it.
    """

    def register(implementation: Implementation) -> Implementation:
        @wraps(implementation)
        def call(*arguments: Any) -> Any:
            dtype = arguments[source].dtype
            packed = [value.contiguous() if isinstance(value, Tensor) else value for value in arguments]
            kernels = kernels_for(dtype)
            if kernels is not None or dtype not in (torch.bfloat16, torch.float16):
                return implementation(kernels, *packed)
            wide = (value.float() if getattr(value, "dtype", None) == dtype else value for value in packed)
            results = implementation(kernels_for(torch.float32), *wide)
            if isinstance(results, Tensor):
                return results.to(dtype)
            return tuple(value.to(dtype) if at in activations else value for at, value in enumerate(results))

        torch.library.register_kernel(f"fedgraph::{implementation.__name__}", "cpu", call)
        return implementation

    return register


def fma_peak() -> float:
    """GFLOP/s of float32 multiply-adds from registers, on torch's threads: the best of a few short trials."""
    kernels = load_extension("cpu")
    rates = []
    for _ in range(_PEAK_TRIALS):
        start = time.perf_counter()
        operations = kernels.spin_multiply_adds(_PEAK_ROUNDS)
        rates.append(operations / (time.perf_counter() - start))
    return max(rates) / 1e9
