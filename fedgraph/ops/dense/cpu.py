"""The convolution and the batch norm on the CPU: allocation around the kernels of `csrc/cpu`."""

from typing import Any

import torch
from torch import Tensor

from fedgraph.ops.checks import expect, not_empty
from fedgraph.ops.cpu import cpu_kernel
from fedgraph.ops.dense import checks
from fedgraph.ops.dense.library import convolved_shape


@cpu_kernel(activations=(0,))
def temporal_conv(
    kernels: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int
) -> Tensor:
    checks.temporal_conv(x, weight, bias, stride, dilation)
    y = x.new_empty(convolved_shape(x, weight, stride))
    kernels.Convolution(x, _taps_first(weight), stride, dilation).forward(bias, y)
    return y


@cpu_kernel(activations=(0,))
def temporal_conv_backward(
    kernels: Any, grad: Tensor, x: Tensor, weight: Tensor, stride: int, dilation: int, for_input: bool
) -> tuple[Tensor, ...]:
    grad_bias = weight.new_empty(weight.shape[:1])
    checks.temporal_conv(x, weight, grad_bias, stride, dilation)
    expect("grad", grad, convolved_shape(x, weight, stride), x.dtype, x)
    convolution = kernels.Convolution(x, _taps_first(weight), stride, dilation)
    grad_x, grad_weight = x.new_empty(x.shape if for_input else 0), weight.new_empty(weight.shape[::-1])
    convolution.weight_gradient(grad, grad_weight, grad_bias)
    if for_input:
        convolution.input_gradient(grad, grad_x)
    return grad_x, grad_weight.permute(2, 1, 0).clone(memory_format=torch.contiguous_format), grad_bias


@cpu_kernel(activations=(0,))
def batch_norm_act(
    kernels: Any,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    residual: Tensor | None,
    counts: Tensor | None,
    given: Tensor | None,
    eps: float,
    slope: float,
) -> tuple[Tensor, Tensor]:
    checks.batch_norm_act(x, residual, counts, slope, weight=weight, bias=bias)
    statistics = weight.new_empty(2, len(weight)) if given is None else given.clone()
    y = torch.empty_like(x)
    _norm(kernels, x, weight, counts, statistics, given is None, eps, slope).forward(bias, residual, y)
    return y, statistics


@cpu_kernel(activations=(0, 3))
def batch_norm_act_backward(
    kernels: Any,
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
) -> tuple[Tensor, ...]:
    checks.batch_norm_act(x, y, counts, slope, weight=weight)
    expect("grad", grad, x.shape, x.dtype, x)
    grad_x, grad_weight, grad_bias = map(torch.empty_like, (x, weight, weight))
    grad_residual = x.new_empty(x.shape if for_residual and y is not None else 0)
    norm = _norm(kernels, x, weight, counts, statistics, from_batch, eps, 1.0 if y is None else slope)
    norm.backward(y, grad, grad_residual if grad_residual.numel() else grad_x, grad_x, grad_weight, grad_bias)
    return grad_x, grad_weight, grad_bias, grad_residual


def _norm(
    kernels: Any, x: Tensor, weight: Tensor, counts: Tensor | None, statistics: Tensor, *settings: float
) -> Any:
    not_empty("x", x)
    expect("statistics", statistics, (2, x.size(-1)), weight.dtype, x)
    return kernels.Norm(x, counts, weight, statistics, *settings)


def _taps_first(weight: Tensor) -> Tensor:
    return weight.permute(2, 0, 1).contiguous()
