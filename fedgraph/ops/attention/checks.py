"""Argument checks of the attention operators. The kernels check nothing themselves."""

import torch
from torch import Tensor

from fedgraph.errors import InputError
from fedgraph.ops.attention.layer import Weights, Wiring
from fedgraph.ops.checks import accumulation_dtype, activations, expect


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


def attention_layer(x: Tensor, weights: Weights, wiring: Wiring) -> None:
    _, _, joints, channels = activations("x", x)
    heads, sources = _graph_sizes("prior", weights.prior, 3, joints)
    width, wide = len(weights.query) // heads * heads, accumulation_dtype(x.dtype)
    shapes = [(width, channels), (width,)] * 2 + [(channels, channels), (channels,), (heads, sources, joints)]
    for name, tensor, shape in zip(Weights._fields, weights, shapes, strict=False):
        expect(name, tensor, shape, wide, x)
    _projection(x, heads, weights.output, weights.output_bias)
    expect("mask", wiring.mask, (heads, joints, joints), torch.bool, x)
    expect("joint_shares", wiring.joint_shares, (joints,), wide, x)
    expect("gate_slots", wiring.gate_slots, (sources,), torch.int64, x)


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
