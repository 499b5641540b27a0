"""Checks of shape, dtype and device that all operator families use."""

import torch
from torch import Tensor

from fedgraph.errors import InputError

_FLOATS = (torch.float32, torch.float64, torch.bfloat16, torch.float16)


def accumulation_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype of sums, graphs and parameters, for activations of `dtype`."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def activations(name: str, tensor: Tensor) -> tuple[int, int, int, int]:
    """The sizes of a `[B, T, N, C]` tensor. There may be no sequences or no frames."""
    if tensor.dim() != 4 or tensor.size(2) < 1 or tensor.size(3) < 1:
        raise InputError(
            f"`{name}` must be [sequences, frames, joints, channels], but it is {list(tensor.shape)}."
        )
    floating(name, tensor)
    return tensor.size(0), tensor.size(1), tensor.size(2), tensor.size(3)


def floating(name: str, tensor: Tensor) -> None:
    if tensor.dtype not in _FLOATS:
        raise InputError(f"`{name}` must be float32, float64, bfloat16 or float16, not {tensor.dtype}.")


def not_empty(name: str, tensor: Tensor) -> None:
    if tensor.numel() == 0:
        raise InputError(
            f"`{name}` is empty: {list(tensor.shape)}. The functions of `fedgraph.ops` take that."
        )


def expect(name: str, tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype, beside: Tensor) -> None:
    """Require a shape, a dtype and the device of `beside`."""
    if tensor.shape != shape:
        raise InputError(f"`{name}` must have shape {list(shape)} here, but it has {list(tensor.shape)}.")
    if tensor.dtype != dtype:
        raise InputError(
            f"`{name}` must be {dtype} for {beside.dtype} input, but it is {tensor.dtype}. "
            "Convert the input or the layer with `.to(dtype)`."
        )
    if tensor.device != beside.device:
        raise InputError(
            f"`{name}` is on {tensor.device}, but the input is on {beside.device}. Move them to one device."
        )
