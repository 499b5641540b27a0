"""The attention operators in `torch.library`: schemas, shapes and gradients, for every device.

`cpu.py` and `cuda.py` register the implementations. Each accepts any strides and returns new contiguous
tensors. Activations (`x`, `query`, `key`, the output, and their gradients) share one dtype. Every other
floating tensor is float32, or float64 beside float64 activations.
"""

from typing import Any

import torch
from torch import Tensor
from torch.library import register_autograd

from fedgraph.ops.attention import checks, reference
from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients
from fedgraph.ops.library import define, empty_like, save_inputs


@define
def window_graph(
    query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """The graph, and for backward the masked softmax before the gate and the prior."""
    checks.window_graph(query, key, query_pad, gate, prior, mask)
    shape = (query.size(0), *prior.shape)
    return prior.new_empty(shape), prior.new_empty(shape)


@define
def window_graph_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    probabilities: Tensor,
    mask: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The gradients of the query, the key, the padding, the gate and the prior."""
    return *empty_like(query, key, query_pad, gate), grad.new_empty(grad.shape[1:])


@define
def window_mix(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    checks.window_mix(x, graph, weight, bias)
    return x.new_empty(*x.shape[:3], weight.size(0))


@define
def window_mix_backward(
    grad: Tensor, x: Tensor, graph: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of x, the graph, the weight and the bias."""
    return *empty_like(x, graph, weight), weight.new_empty(weight.size(0))


@define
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
) -> Tensor:
    checks.frame_attention(x, query, key, query_pad, gate, prior, mask, weight, bias)
    return x.new_empty(*x.shape[:3], bias.size(0))


@define
def frame_attention_backward(
    grad: Tensor,
    x: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor,
    mask: Tensor,
    weight: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The gradients of all of `frame_attention`'s arguments but the mask."""
    return *empty_like(x, query, key, query_pad, gate, prior, weight), weight.new_empty(weight.size(0))


def _save_for_graph(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(*inputs, output[1])


def _graph_backward(ctx: Any, grad: Tensor, unused: Tensor) -> tuple[Tensor | None, ...]:
    *inputs, probabilities = ctx.saved_tensors
    if backward_is_differentiated():
        return reference_gradients(reference.window_graph, inputs, ctx.needs_input_grad, grad)
    *scores, _prior, mask = inputs
    return *torch.ops.fedgraph.window_graph_backward(grad, *scores, probabilities, mask), None


def _mix_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    if backward_is_differentiated():
        return reference_gradients(reference.window_mix, ctx.saved_tensors, ctx.needs_input_grad, grad)
    return torch.ops.fedgraph.window_mix_backward(grad, *ctx.saved_tensors[:-1])


def _frame_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    if backward_is_differentiated():
        return reference_gradients(reference.frame_attention, ctx.saved_tensors, ctx.needs_input_grad, grad)
    *grads, grad_weight, grad_bias = torch.ops.fedgraph.frame_attention_backward(
        grad, *ctx.saved_tensors[:-1]
    )
    return *grads, None, grad_weight, grad_bias


register_autograd("fedgraph::window_graph", _graph_backward, setup_context=_save_for_graph)
register_autograd("fedgraph::window_mix", _mix_backward, setup_context=save_inputs)
register_autograd("fedgraph::frame_attention", _frame_backward, setup_context=save_inputs)
