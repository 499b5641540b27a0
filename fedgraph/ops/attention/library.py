"""The attention operators in `torch.library`: schemas, shapes and gradients, for every device.

`cpu.py` and `cuda.py` register the implementations. Each accepts any strides and returns new contiguous
tensors. Activations (`x`, `query`, `key`, the output, and their gradients) share one dtype. Every other
floating tensor is float32, or float64 beside float64 activations.
"""

from typing import Any

import torch
from torch import Tensor
from torch.library import define, register_autograd, register_fake

from fedgraph.ops.attention import checks

_GRAPH = "Tensor query, Tensor key, Tensor query_pad, Tensor gate, Tensor prior, Tensor mask"


def _tensors(count: int) -> str:
    return f"({', '.join(['Tensor'] * count)})"


def _like(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in tensors)


# The second result is the masked softmax before the gate and the prior, which backward needs.
define("fedgraph::window_graph", f"({_GRAPH}) -> {_tensors(2)}")
# Gradients of query, key, query_pad, gate and prior.
define(
    "fedgraph::window_graph_backward",
    "(Tensor grad, Tensor query, Tensor key, Tensor query_pad, Tensor gate, Tensor probabilities, "
    f"Tensor mask) -> {_tensors(5)}",
)
define("fedgraph::window_mix", "(Tensor x, Tensor graph, Tensor weight, Tensor bias) -> Tensor")
# Gradients of x, graph, weight and bias.
define(
    "fedgraph::window_mix_backward", f"(Tensor grad, Tensor x, Tensor graph, Tensor weight) -> {_tensors(4)}"
)
define("fedgraph::frame_attention", f"(Tensor x, {_GRAPH}, Tensor weight, Tensor bias) -> Tensor")
# Gradients of x, query, key, query_pad, gate, prior, weight and bias.
define(
    "fedgraph::frame_attention_backward", f"(Tensor grad, Tensor x, {_GRAPH}, Tensor weight) -> {_tensors(8)}"
)


@register_fake("fedgraph::window_graph")
def _(
    query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    checks.window_graph(query, key, query_pad, gate, prior, mask)
    shape = (query.size(0), *prior.shape)
    return prior.new_empty(shape), prior.new_empty(shape)


@register_fake("fedgraph::window_graph_backward")
def _(
    grad: Tensor, query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, *unused: Tensor
) -> tuple[Tensor, ...]:
    return *_like(query, key, query_pad, gate), grad.new_empty(grad.shape[1:])


@register_fake("fedgraph::window_mix")
def _(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    checks.window_mix(x, graph, weight, bias)
    return x.new_empty(*x.shape[:3], weight.size(0))


@register_fake("fedgraph::window_mix_backward")
def _(grad: Tensor, x: Tensor, graph: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return *_like(x, graph, weight), weight.new_empty(weight.size(0))


@register_fake("fedgraph::frame_attention")
def _(*arguments: Tensor) -> Tensor:
    checks.frame_attention(*arguments)
    x, *_, bias = arguments
    return x.new_empty(*x.shape[:3], bias.size(0))


@register_fake("fedgraph::frame_attention_backward")
def _(grad: Tensor, *arguments: Tensor) -> tuple[Tensor, ...]:
    *inputs, _mask, weight = arguments
    return *_like(*inputs, weight), weight.new_empty(weight.size(0))


def _save_for_graph(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    query, key, query_pad, gate, _, mask = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(query, key, query_pad, gate, output[1], mask)


def _save_all_but_bias(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:-1])


def _graph_backward(ctx: Any, grad: Tensor, unused: Tensor) -> tuple[Tensor | None, ...]:
    return *torch.ops.fedgraph.window_graph_backward(grad, *ctx.saved_tensors), None


def _mix_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
    return torch.ops.fedgraph.window_mix_backward(grad, *ctx.saved_tensors)


def _frame_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *grads, grad_weight, grad_bias = torch.ops.fedgraph.frame_attention_backward(grad, *ctx.saved_tensors)
    return *grads, None, grad_weight, grad_bias


register_autograd("fedgraph::window_graph", _graph_backward, setup_context=_save_for_graph)
register_autograd("fedgraph::window_mix", _mix_backward, setup_context=_save_all_but_bias)
register_autograd("fedgraph::frame_attention", _frame_backward, setup_context=_save_all_but_bias)
