"""Argument checks of the convolution and the batch norm. The kernels check nothing themselves."""

from torch import Tensor

from fedgraph.errors import InputError
from fedgraph.ops.checks import accumulation_dtype, activations, expect, floating


def temporal_conv(x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int) -> None:
    channels = activations("x", x)[3]
    if weight.dim() != 3 or weight.size(0) < 1 or weight.size(2) % 2 == 0:
        raise InputError(
            f"`weight` must be [out_channels, in_channels, odd taps], but it is {list(weight.shape)}."
        )
    if stride < 1 or dilation < 1:
        raise InputError(f"`stride` and `dilation` must be at least 1, not {stride} and {dilation}.")
    wide = accumulation_dtype(x.dtype)
    expect("weight", weight, (weight.size(0), channels, weight.size(2)), wide, x)
    expect("bias", bias, (weight.size(0),), wide, x)


def batch_norm_act(
    x: Tensor, residual: Tensor | None, counts: Tensor | None, slope: float, **per_channel: Tensor | None
) -> None:
    if x.dim() < 2 or x.size(-1) < 1:
        raise InputError(f"`x` must be [rows, ..., channels], but it is {list(x.shape)}.")
    floating("x", x)
    if slope < 0:
        raise InputError(f"`slope` must not be negative, but it is {slope}.")
    wide = accumulation_dtype(x.dtype)
    for name, tensor in per_channel.items():
        if tensor is not None:
            expect(name, tensor, (x.size(-1),), wide, x)
    if residual is not None:
        expect("residual", residual, x.shape, x.dtype, x)
    if counts is not None:
        expect("counts", counts, (x.size(0),), wide, x)
