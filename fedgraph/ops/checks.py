"""Argument checks shared by every backend. The kernels trust what passes them."""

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


def window_graph(
    query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> None:
    sequences, _, joints, width = activations("query", query)
    heads, sources = _graph_sizes("prior", prior, 3, joints)
    if width % heads:
        raise InputError(f"`query` has {width} channels, which {heads} heads cannot share equally.")
    wide = accumulation_dtype(query.dtype)
    expect("key", key, query.shape, query.dtype, query)
    expect("query_pad", query_pad, (width,), wide, query)
    expect("gate", gate, (sequences, heads, sources), wide, query)
    expect("prior", prior, (heads, sources, joints), wide, query)
    expect("mask", mask, (heads, joints, joints), torch.bool, query)


def window_mix(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> None:
    sequences, _, joints, _ = activations("x", x)
    heads, sources = _graph_sizes("graph", graph, 4, joints)
    expect("graph", graph, (sequences, heads, sources, joints), accumulation_dtype(x.dtype), x)
    _projection(x, heads, weight, bias)


def frame_attention(
    x: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor,
) -> None:
    activations("x", x)
    window_graph(query, key, query_pad, gate, prior, mask)
    expect("query", query, (*x.shape[:3], query.size(3)), x.dtype, x)
    _projection(x, prior.size(0), weight, bias)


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


def _graph_sizes(name: str, graph: Tensor, dims: int, joints: int) -> tuple[int, int]:
    if graph.dim() != dims or graph.size(-3) < 1 or graph.size(-2) % (2 * joints) != joints:
        raise InputError(
            f"`{name}` must have {dims} axes that end in [heads, window · {joints}, {joints}], for an odd "
            f"window and the input's {joints} joints, but it is {list(graph.shape)}."
        )
    return graph.size(-3), graph.size(-2)


def _projection(x: Tensor, heads: int, weight: Tensor, bias: Tensor) -> None:
    if weight.dim() != 2 or weight.size(0) < 1:
        raise InputError(f"`weight` must be [out_channels, heads · channels], not {list(weight.shape)}.")
    wide = accumulation_dtype(x.dtype)
    expect("weight", weight, (weight.size(0), heads * x.size(3)), wide, x)
    expect("bias", bias, (weight.size(0),), wide, x)
