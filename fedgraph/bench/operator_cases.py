"""Forward and backward through each operator."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph import ops
from fedgraph.bench import flops
from fedgraph.bench.eager_stgat import SLOPE, eager_aggregate, eager_graph, head_masks, unfold_window
from fedgraph.bench.flops import HEADS, WINDOW
from fedgraph.bench.measure import OURS, Variant, Workload
from fedgraph.bench.shapes import Shape, channels_first, channels_last, differentiated, eager
from fedgraph.nn.frequency_attention import GROUPS, QUARTERS, SUBSETS
from fedgraph.nn.norm import BatchNormAct

_TAPS = 7
_MAPS = 2 * QUARTERS - 1


def window_graph(shape: Shape) -> Workload:
    query, key = shape.activations(), shape.activations()
    pad, gate, prior, mask = _graph_arguments(shape)
    grad = shape.random(shape.sequences, *prior.shape)

    def baseline(query: Tensor, key: Tensor, gate: Tensor, prior: Tensor) -> Tensor:
        return eager_graph(unfold_window(query, WINDOW), key, gate, prior, mask)

    first = [channels_first(query), channels_first(key), gate, prior]
    variants = {
        "eager": differentiated(baseline, first, grad, input_view=channels_last),
        OURS: _ours(shape, partial(ops.window_graph, mask=mask), [query, key, pad, gate, prior], grad),
    }
    return Workload(variants, flops.window_graph(shape.nodes, shape.joints, shape.channels))


def window_mix(shape: Shape) -> Workload:
    graph = shape.random(shape.sequences, HEADS, WINDOW * shape.joints, shape.joints)
    inputs, grad = [shape.activations(), graph, *_projection(shape)], shape.activations()

    def baseline(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.conv2d(eager_aggregate(unfold_window(x, WINDOW), graph), weight[:, :, None, None], bias)

    variants = {"eager": eager(baseline, inputs, grad), OURS: _ours(shape, ops.window_mix, inputs, grad)}
    return Workload(variants, flops.window_mix(shape.nodes, shape.joints, shape.channels, shape.channels))


def frame_attention(shape: Shape) -> Workload:
    *scores, mask = _graph_arguments(shape)

    def attend(*inputs: Tensor, backend: str) -> Tensor:
        *before_mask, weight, bias = inputs
        x, query, key, pad, gate, prior = before_mask
        return ops.frame_attention(x, query, key, pad, gate, prior, mask, weight, bias, backend=backend)

    inputs = [*(shape.activations() for _ in range(3)), *scores, *_projection(shape)]
    sizes = shape.nodes, shape.joints, shape.channels
    work = flops.window_graph(*sizes) + flops.window_mix(*sizes, shape.channels)
    return Workload(_against_reference(shape, attend, inputs, shape.activations()), work)


def temporal_conv(shape: Shape) -> Workload:
    weight, bias = shape.random(shape.channels, shape.channels, _TAPS), shape.random(shape.channels)
    inputs, grad = [shape.activations(), weight, bias], shape.activations()

    def baseline(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.conv2d(x, weight.unsqueeze(3), bias, padding=(_TAPS // 2, 0))

    variants = {
        "eager": eager(baseline, inputs, grad),
        "channels-last": differentiated(
            lambda x, *rest: channels_last(baseline(x.permute(0, 3, 1, 2), *rest)), inputs, grad
        ),
        OURS: _ours(shape, ops.temporal_conv, inputs, grad),
    }
    return Workload(variants, flops.dense(shape.nodes, shape.channels, shape.channels, _TAPS))


def batch_norm(shape: Shape) -> Workload:
    x, residual, grad = (shape.activations() for _ in range(3))
    theirs = nn.BatchNorm2d(shape.channels).to(shape.device)
    ours = BatchNormAct(shape.channels, SLOPE, backend=shape.backend).to(shape.device)

    def baseline(x: Tensor, residual: Tensor) -> Tensor:
        return F.leaky_relu_(theirs(x) + residual, SLOPE)

    variants = {
        "eager": eager(baseline, [x, channels_first(residual)], grad, list(theirs.parameters())),
        OURS: differentiated(ours, [x, residual], grad, list(ours.parameters())),
    }
    return Workload(variants, flops=None)


def rank_one_maps(shape: Shape) -> Workload:
    count, joints = SUBSETS * shape.sequences, shape.joints
    rows, columns = shape.random(2, count, _MAPS, joints)
    inputs, grad = [rows, columns], shape.random(count, QUARTERS, joints, joints)
    maps = partial(ops.rank_one_maps, weight=shape.random(QUARTERS, _MAPS, joints))
    return Workload(_against_reference(shape, maps, inputs, grad), flops=None)


def channel_mix(shape: Shape) -> Workload:
    pairs = shape.joints, shape.joints
    graphs = shape.random(shape.sequences, SUBSETS, QUARTERS, *pairs), shape.random(SUBSETS, GROUPS, *pairs)
    rows = SUBSETS * shape.channels
    projection = shape.random(rows, shape.channels) / shape.channels, shape.random(rows)
    inputs = [shape.activations(), *projection, *(graph / shape.joints for graph in graphs), shape.random(3)]
    variants = _against_reference(shape, ops.channel_mix, inputs, shape.activations())
    return Workload(
        variants, flops.frequency_attention(shape.nodes, shape.joints, shape.channels, shape.channels)
    )


def _ours(shape: Shape, operator: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor) -> Variant:
    return differentiated(partial(operator, backend=shape.backend), inputs, grad)


def _against_reference(
    shape: Shape, operator: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor
) -> dict[str, Variant]:
    reference = differentiated(partial(operator, backend="reference"), inputs, grad)
    return {"reference": reference, OURS: _ours(shape, operator, inputs, grad)}


def _graph_arguments(shape: Shape) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The padding query, the gate, the prior and the mask."""
    sources = WINDOW * shape.joints
    return (
        torch.zeros(shape.channels, device=shape.device),
        shape.random(shape.sequences, HEADS, sources).sigmoid(),
        shape.random(HEADS, sources, shape.joints) / shape.joints,
        head_masks(shape.layout, HEADS).to(shape.device),
    )


def _projection(shape: Shape) -> tuple[Tensor, Tensor]:
    return shape.random(shape.channels, HEADS * shape.channels), shape.random(shape.channels)
