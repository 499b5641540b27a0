"""Mixed precision: activations may be 16-bit, while graphs, parameters and sums stay float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

#: The activations' dtype in each precision.
PRECISIONS = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_HALVES = (torch.bfloat16, torch.float16)


def precision_of(activation: Tensor) -> str:
    """The precision in which a GPU multiplies `activation`, TF32 aside."""
    lowered = activation.dtype == torch.float32 and torch.is_autocast_enabled("cuda")
    dtype = torch.get_autocast_dtype("cuda") if lowered else activation.dtype
    return {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(dtype, "fp32")


def autocast(activation: Tensor) -> Tensor:
    """Lower a float32 activation as `torch.autocast` would for a matrix product."""
    kind = activation.device.type
    if activation.dtype == torch.float32 and kind != "meta" and torch.is_autocast_enabled(kind):
        return activation.to(torch.get_autocast_dtype(kind))
    return activation


def widen(tensor: Tensor) -> Tensor:
    """Raise a 16-bit tensor to float32."""
    return tensor.float() if tensor.dtype in _HALVES else tensor


@contextmanager
def gpu_settings(precision: str) -> Iterator[None]:
    """Make cuDNN repeat its results, and under `tf32` allow TF32. The user's other settings stand."""
    cudnn: Any = torch.backends.cudnn  # its `conv` has no annotation
    settings: list[tuple[object, str, object]] = [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    if precision == "tf32":
        settings += [(owner, "fp32_precision", "tf32") for owner in (torch.backends.cuda.matmul, cudnn.conv)]
    with ExitStack() as stack:
        for owner, name, value in settings:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
