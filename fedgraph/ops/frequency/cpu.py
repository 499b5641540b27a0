"""FreqMixFormer's operators on the CPU: allocation around the kernels of `csrc/cpu`."""

from typing import Any

import torch
from torch import Tensor

from fedgraph.ops.checks import expect
from fedgraph.ops.cpu import cpu_kernel
from fedgraph.ops.frequency.library import maps_shape, mixed_shape


@cpu_kernel(activations=(0,))
def rank_one_maps(kernels: Any, rows: Tensor, columns: Tensor, weight: Tensor) -> Tensor:
    out = rows.new_empty(maps_shape(rows, columns, weight))
    kernels.rank_one_forward((rows, columns, weight), out)
    return out


@cpu_kernel(activations=(0, 1))
def rank_one_maps_backward(
    kernels: Any, grad: Tensor, rows: Tensor, columns: Tensor, weight: Tensor
) -> tuple[Tensor, ...]:
    expect("grad", grad, maps_shape(rows, columns, weight), rows.dtype, rows)
    grads = torch.empty_like(rows), torch.empty_like(columns)
    kernels.rank_one_backward((rows, columns, weight), grad, grads)
    return grads


@cpu_kernel(activations=(0,))
def channel_mix(kernels: Any, values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor) -> Tensor:
    y = values.new_empty(mixed_shape(values, dynamic, prior, scale))
    kernels.channel_mix_forward((values, dynamic, prior, scale), y)
    return y


@cpu_kernel(activations=(0,))
def channel_mix_backward(
    kernels: Any, grad: Tensor, values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor
) -> tuple[Tensor, ...]:
    expect("grad", grad, mixed_shape(values, dynamic, prior, scale), values.dtype, values)
    grads = tuple(map(torch.empty_like, (values, dynamic, prior)))
    grad_scale = scale.new_empty(*dynamic.shape[:2], scale.size(1))
    kernels.channel_mix_backward((values, dynamic, prior, scale), grad, (*grads, grad_scale))
    return *grads, grad_scale.sum(dim=1)
