"""FreqMixFormer's operators on the CPU: allocation around the kernels of `csrc/cpu`."""

from typing import Any

import torch
from torch import Tensor

from fedgraph.ops.checks import expect, not_empty
from fedgraph.ops.cpu import cpu_kernel
from fedgraph.ops.frequency.library import maps_shape, mixed_shapes


@cpu_kernel(activations=(0,))
def rank_one_maps(
    kernels: Any, rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None
) -> Tensor:
    out = rows.new_empty(maps_shape(rows, columns, weight, basis))
    kernels.rank_one_forward((rows, columns, weight, basis), out)
    return out


@cpu_kernel(activations=(0, 1))
def rank_one_maps_backward(
    kernels: Any, grad: Tensor, rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None
) -> tuple[Tensor, ...]:
    expect("grad", grad, maps_shape(rows, columns, weight, basis), rows.dtype, rows)
    grads = torch.empty_like(rows), torch.empty_like(columns)
    kernels.rank_one_backward((rows, columns, weight, basis), grad, grads)
    return grads


@cpu_kernel(activations=(0, 2))
def channel_mix(kernels: Any, *arguments: Any) -> tuple[Tensor, ...]:
    *inputs, for_backward = arguments
    (x, weight, *_), shapes = inputs, mixed_shapes(inputs, for_backward)
    y, mixed, values = (like.new_empty(shape) for like, shape in zip((x, weight, x), shapes, strict=True))
    if y.numel():
        kernels.channel_mix_forward(tuple(inputs), y, _unless_empty(mixed), _unless_empty(values))
    return y, mixed, values


@cpu_kernel(activations=(0,))
def channel_mix_backward(
    kernels: Any, grad: Tensor, mixed: Tensor, values: Tensor, *inputs: Tensor
) -> tuple[Tensor, ...]:
    (x, weight, *_), (grad_shape, mixed_shape, values_shape) = inputs, mixed_shapes(inputs, True)
    expect("grad", grad, grad_shape, x.dtype, x)
    expect("mixed", mixed, mixed_shape, weight.dtype, x)
    expect("values", values, values_shape, x.dtype, x)
    not_empty("grad", grad)
    grads = tuple(map(torch.empty_like, inputs))
    kernels.channel_mix_backward(inputs, mixed, _unless_empty(values), grad, grads)
    return grads


def _unless_empty(tensor: Tensor) -> Tensor | None:
    return tensor if tensor.numel() else None
