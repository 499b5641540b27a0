"""The convolution and the batch norm in `torch.library`: schemas, shapes and gradients.

`cpu_dense.py` registers the implementations. A gradient that is not asked for comes back empty.
"""

from typing import Any

import torch
from torch import Tensor
from torch.library import define, register_autograd, register_fake

from fedgraph.ops.dense import checks

define(
    "fedgraph::temporal_conv", "(Tensor x, Tensor weight, Tensor bias, int stride, int dilation) -> Tensor"
)
# Gradients of x, weight and bias.
define(
    "fedgraph::temporal_conv_backward",
    "(Tensor grad, Tensor x, Tensor weight, int stride, int dilation, bool for_input) "
    "-> (Tensor, Tensor, Tensor)",
)
# The statistics are `[2, C]`: the mean and the biased variance. Those of the batch, unless some are given.
define(
    "fedgraph::batch_norm_act",
    "(Tensor x, Tensor weight, Tensor bias, Tensor? residual, Tensor? counts, Tensor? given, float eps, "
    "float slope) -> (Tensor, Tensor)",
)
# Gradients of x, weight, bias and the residual. With no activation there is no y, and the last is `grad`.
define(
    "fedgraph::batch_norm_act_backward",
    "(Tensor grad, Tensor x, Tensor? y, Tensor weight, Tensor? counts, Tensor statistics, bool from_batch, "
    "bool for_residual, float eps, float slope) -> (Tensor, Tensor, Tensor, Tensor)",
)


def convolved_shape(x: Tensor, weight: Tensor, stride: int) -> tuple[int, ...]:
    return x.size(0), (x.size(1) + stride - 1) // stride, x.size(2), weight.size(0)


@register_fake("fedgraph::temporal_conv")
def _(x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int) -> Tensor:
    checks.temporal_conv(x, weight, bias, stride, dilation)
    return x.new_empty(convolved_shape(x, weight, stride))


@register_fake("fedgraph::temporal_conv_backward")
def _(
    grad: Tensor, x: Tensor, weight: Tensor, stride: int, dilation: int, for_input: bool
) -> tuple[Tensor, ...]:
    return x.new_empty(x.shape if for_input else 0), *map(weight.new_empty, (weight.shape, weight.shape[:1]))


@register_fake("fedgraph::batch_norm_act")
def _(x: Tensor, weight: Tensor, *unused: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), weight.new_empty(2, x.size(-1))


@register_fake("fedgraph::batch_norm_act_backward")
def _(grad: Tensor, x: Tensor, y: Tensor | None, weight: Tensor, *others: Any) -> tuple[Tensor, ...]:
    *_, for_residual, _eps, _slope = others
    grad_residual = x.new_empty(x.shape if for_residual and y is not None else 0)
    return x.new_empty(x.shape), weight.new_empty(weight.shape), weight.new_empty(weight.shape), grad_residual


def _save_for_conv(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, _, ctx.stride, ctx.dilation = inputs
    ctx.save_for_backward(x, weight)


def _conv_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    for_input = ctx.needs_input_grad[0]
    grad_x, grad_weight, grad_bias = torch.ops.fedgraph.temporal_conv_backward(
        grad, *ctx.saved_tensors, ctx.stride, ctx.dilation, for_input
    )
    return grad_x if for_input else None, grad_weight, grad_bias, None, None


def _save_for_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, weight, _, _, counts, given, ctx.eps, ctx.slope = inputs
    y, statistics = output
    ctx.from_batch = given is None
    ctx.mark_non_differentiable(statistics)
    ctx.save_for_backward(x, None if ctx.slope == 1 else y, weight, counts, statistics)


def _norm_backward(ctx: Any, grad: Tensor, unused: Tensor) -> tuple[Tensor | None, ...]:
    for_residual = ctx.needs_input_grad[3]
    *grads, grad_residual = torch.ops.fedgraph.batch_norm_act_backward(
        grad, *ctx.saved_tensors, ctx.from_batch, for_residual, ctx.eps, ctx.slope
    )
    grad_residual = grad if ctx.slope == 1 else grad_residual
    return *grads, grad_residual if for_residual else None, None, None, None, None


register_autograd("fedgraph::temporal_conv", _conv_backward, setup_context=_save_for_conv)
register_autograd("fedgraph::batch_norm_act", _norm_backward, setup_context=_save_for_norm)
