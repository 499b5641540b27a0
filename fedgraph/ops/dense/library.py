"""The convolution and the batch norm in `torch.library`: schemas, shapes and gradients.

`cpu.py` registers the implementations. A gradient that is not asked for comes back empty.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.library import register_autograd

from fedgraph.ops.dense import checks, reference
from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients
from fedgraph.ops.library import define, empty_like


def convolved_shape(x: Tensor, weight: Tensor, stride: int) -> tuple[int, ...]:
    return x.size(0), (x.size(1) + stride - 1) // stride, x.size(2), weight.size(0)


@define
def temporal_conv(x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int) -> Tensor:
    checks.temporal_conv(x, weight, bias, stride, dilation)
    return x.new_empty(convolved_shape(x, weight, stride))


@define
def temporal_conv_backward(
    grad: Tensor, x: Tensor, weight: Tensor, stride: int, dilation: int, for_input: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of x, the weight and the bias."""
    return x.new_empty(x.shape if for_input else 0), *empty_like(weight), weight.new_empty(weight.size(0))


@define
def batch_norm_act(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    residual: Tensor | None,
    counts: Tensor | None,
    given: Tensor | None,
    eps: float,
    slope: float,
) -> tuple[Tensor, Tensor]:
    """The output, and the mean and biased variance as `[2, C]`: the batch's, unless some are `given`."""
    return x.new_empty(x.shape), weight.new_empty(2, x.size(-1))


@define
def batch_norm_act_backward(
    grad: Tensor,
    x: Tensor,
    y: Tensor | None,
    weight: Tensor,
    counts: Tensor | None,
    statistics: Tensor,
    from_batch: bool,
    for_residual: bool,
    eps: float,
    slope: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of x, the weight, the bias and the residual.

    Without an activation `y` is None, and the residual's gradient is left out because it equals `grad`.
    """
    return *empty_like(x, weight, weight), x.new_empty(x.shape if for_residual and y is not None else 0)


def _save_for_conv(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.stride, ctx.dilation = inputs
    ctx.save_for_backward(*tensors)


def _conv_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    if backward_is_differentiated():
        convolve = partial(reference.temporal_conv, stride=ctx.stride, dilation=ctx.dilation)
        return *reference_gradients(convolve, ctx.saved_tensors, ctx.needs_input_grad[:3], grad), None, None
    for_input = ctx.needs_input_grad[0]
    grad_x, grad_weight, grad_bias = torch.ops.fedgraph.temporal_conv_backward(
        grad, *ctx.saved_tensors[:-1], ctx.stride, ctx.dilation, for_input
    )
    return grad_x if for_input else None, grad_weight, grad_bias, None, None


def _save_for_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, weight, bias, _, counts, given, ctx.eps, ctx.slope = inputs
    y, statistics = output
    ctx.from_batch = given is None
    ctx.mark_non_differentiable(statistics)
    ctx.save_for_backward(x, None if ctx.slope == 1 else y, weight, counts, statistics, bias)


def _norm_backward(ctx: Any, grad: Tensor, unused: Tensor) -> tuple[Tensor | None, ...]:
    for_residual = ctx.needs_input_grad[3]
    if backward_is_differentiated():
        x, y, weight, counts, statistics, bias = ctx.saved_tensors
        settings = ctx.from_batch, ctx.eps, ctx.slope
        *grads, grad_residual = reference_norm_gradients(
            grad, (x, weight, bias), ctx.needs_input_grad[:3], y, counts, statistics, *settings
        )
    else:
        *grads, grad_residual = torch.ops.fedgraph.batch_norm_act_backward(
            grad, *ctx.saved_tensors[:-1], ctx.from_batch, for_residual, ctx.eps, ctx.slope
        )
    grad_residual = grad if ctx.slope == 1 else grad_residual
    return *grads, grad_residual if for_residual else None, None, None, None, None


def reference_norm_gradients(
    grad: Tensor,
    inputs: Sequence[Tensor],
    needed: Sequence[bool],
    y: Tensor | None,
    counts: Tensor | None,
    statistics: Tensor,
    from_batch: bool,
    eps: float,
    slope: float,
) -> tuple[Tensor | None, ...]:
    """Differentiable gradients of the `inputs` x, weight and bias, and of the residual."""
    # The residual was not kept, so the activation's slope is read from the sign of the output.
    grad = grad if y is None else torch.where(y > 0, grad, grad * slope)

    def normalise(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        mean, variance = (row.clone() for row in statistics)  # the reference updates them in place
        return reference.batch_norm_act(
            x, weight, bias, mean, variance, None, counts, from_batch, momentum=0, eps=eps, slope=1
        )

    return *reference_gradients(normalise, inputs, needed, grad), grad


register_autograd("fedgraph::temporal_conv", _conv_backward, setup_context=_save_for_conv)
register_autograd("fedgraph::batch_norm_act", _norm_backward, setup_context=_save_for_norm)
