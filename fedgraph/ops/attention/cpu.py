"""The attention operators on the CPU: allocation and the small sums around the kernels of `csrc/cpu`."""

from typing import Any

import torch
from torch import Tensor

import fedgraph.ops.attention.library  # noqa: F401  (defines the operators)
from fedgraph.ops.attention import checks
from fedgraph.ops.checks import expect, not_empty
from fedgraph.ops.cpu import cpu_kernel


@cpu_kernel(activations=())
def window_graph(
    kernels: Any, query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    scores = query, key, query_pad, gate, prior, mask
    checks.window_graph(*scores)
    not_empty("query", query)
    graph, probabilities = (prior.new_empty(query.size(0), *prior.shape) for _ in range(2))
    kernels.graph_forward(scores, probabilities, graph)
    return graph, probabilities


@cpu_kernel(activations=(0, 1), source=1)
def window_graph_backward(
    kernels: Any,
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    probabilities: Tensor,
    mask: Tensor,
) -> tuple[Tensor, ...]:
    grad_prior = grad.sum(0)
    checks.window_graph(query, key, query_pad, gate, grad_prior, mask)
    not_empty("query", query)
    for name, tensor in (("grad", grad), ("probabilities", probabilities)):
        expect(name, tensor, (query.size(0), *grad_prior.shape), gate.dtype, query)
    grad_query, grad_key, grad_pads, grad_gate = grads = _score_gradients(query, gate)
    kernels.graph_backward((query, key, query_pad, gate, None, mask), probabilities, grad, grads)
    return grad_query, grad_key, grad_pads.sum(0), grad_gate, grad_prior


@cpu_kernel(activations=(0,))
def window_mix(kernels: Any, x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    checks.window_mix(x, graph, weight, bias)
    y = x.new_empty(*x.shape[:3], weight.size(0))
    kernels.mix_forward(x, graph, weight, bias, y)
    return y


@cpu_kernel(activations=(0,))
def window_mix_backward(
    kernels: Any, grad: Tensor, x: Tensor, graph: Tensor, weight: Tensor
) -> tuple[Tensor, ...]:
    checks.window_mix(x, graph, weight, weight.new_empty(weight.shape[:1]))
    grad_x, grad_graph, grad_weight, grad_bias = grads = _mix_gradients(grad, x, graph, weight)
    kernels.mix_backward(x, graph, weight, grad, grads)
    return grad_x, grad_graph, _heads_side_by_side(grad_weight), grad_bias


@cpu_kernel(activations=(0,))
def frame_attention(kernels: Any, x: Tensor, *arguments: Tensor) -> Tensor:
    checks.frame_attention(x, *arguments)
    *scores, weight, bias = arguments
    y = x.new_empty(*x.shape[:3], weight.size(0))
    kernels.frame_forward(x, tuple(scores), weight, bias, y)
    return y


@cpu_kernel(activations=(0, 1, 2))
def frame_attention_backward(kernels: Any, grad: Tensor, x: Tensor, *arguments: Tensor) -> tuple[Tensor, ...]:
    query, key, query_pad, gate, prior, mask, weight = arguments
    scores = query, key, query_pad, gate, prior, mask
    checks.frame_attention(x, *scores, weight, weight.new_empty(weight.shape[:1]))
    grad_x, grad_graph, grad_weight, grad_bias = mix_grads = _mix_gradients(grad, x, prior, weight)
    grad_query, grad_key, grad_pads, grad_gate = score_grads = _score_gradients(query, gate)
    kernels.frame_backward(x, scores, weight, grad, mix_grads, score_grads)
    grad_prior, grad_weight = grad_graph.sum(0), _heads_side_by_side(grad_weight)
    return grad_x, grad_query, grad_key, grad_pads.sum(0), grad_gate, grad_prior, grad_weight, grad_bias


def _score_gradients(query: Tensor, gate: Tensor) -> tuple[Tensor, ...]:
    """Empty tensors for `AttentionGradients` of `kernels.h`."""
    grad_pads = gate.new_empty(query.size(0), query.size(3))
    return torch.empty_like(query), torch.empty_like(query), grad_pads, torch.empty_like(gate)


def _mix_gradients(grad: Tensor, x: Tensor, graph: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    """Empty tensors for `MixGradients` of `kernels.h`."""
    (heads, sources, joints), outputs = graph.shape[-3:], weight.size(0)
    not_empty("x", x)
    expect("grad", grad, (*x.shape[:3], outputs), x.dtype, x)
    shapes = (x.size(0), heads, sources, joints), (heads, outputs, x.size(3)), (outputs,)
    return torch.empty_like(x), *map(weight.new_empty, shapes)


def _heads_side_by_side(weight: Tensor) -> Tensor:
    return weight.transpose(0, 1).flatten(1).contiguous()
