"""Batch norm with its counts, residual and activation on a GPU: allocation around `csrc/cuda/norm.cu`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fedgraph.ops.cuda import Gpu, aligned, launching, save, saved
from fedgraph.ops.dense.library import reference_norm_gradients
from fedgraph.ops.dense.settings import NormSettings
from fedgraph.ops.derivatives import backward_is_differentiated

# `kNormTile` of kernels.h.
_TILE = 32
# Two blocks for each multiprocessor of a large GPU. The number of parts follows from the shapes alone.
_WANTED_BLOCKS = 256
_FEWEST_ROWS = 256


class Norm(NamedTuple):
    """`Norm` of kernels.h, which is also what the backward pass reads."""

    x: Tensor
    counts: Tensor | None
    training: bool
    slope: float
    weight: Tensor
    statistics: Tensor
    partial_sums: Tensor | None = None
    positive: Tensor | None = None


class NormGradients(NamedTuple):
    x: Tensor
    residual: Tensor
    shift: Tensor
    weight: Tensor
    bias: Tensor


def norm_forward(
    gpu: Gpu,
    x: Tensor,
    shift: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    residual: Tensor | None,
    settings: NormSettings,
) -> tuple[Tensor, Norm]:
    """Normalise `x + shift`. The shift is the bias of the layer before, which then costs no pass."""
    y, statistics = x.new_empty(x.shape), weight.new_empty(2, len(weight))
    counts, shift, residual = (None if t is None else aligned(t) for t in (settings.counts, shift, residual))
    rows = aligned(x).flatten(0, -2)
    norm = _with_sums(Norm(rows, counts, settings.training, settings.slope, weight.contiguous(), statistics))
    if settings.training:
        gpu.kernels.norm_moments(gpu.queue, norm, settings.batches)
    norm = norm._replace(positive=None if settings.slope == 1 else _empty_signs(rows))
    running = settings.running_mean, settings.running_var, settings.momentum, settings.eps
    gpu.kernels.norm_apply(gpu.queue, norm, *running, shift, bias.contiguous(), residual, y)
    return y, norm._replace(partial_sums=None)


def norm_backward(gpu: Gpu, grad: Tensor, norm: Norm, more: Tensor | None = None) -> NormGradients:
    """The output's gradient is `grad + more`. With no activation and no `more`, the residual's is `grad`."""
    grad, norm = aligned(grad), _with_sums(norm)
    inner = None if norm.positive is None and more is None else torch.empty_like(grad)
    gpu.kernels.norm_gradient_sums(gpu.queue, norm, grad, None if more is None else aligned(more), inner)
    inner = grad if inner is None else inner
    grad_x, parameters = torch.empty_like(grad), norm.weight.new_empty(3, len(norm.weight))
    gpu.kernels.norm_input_gradient(gpu.queue, norm._replace(positive=None), inner, parameters, grad_x)
    return NormGradients(grad_x, inner, *parameters)


class BatchNormAct(torch.autograd.Function):
    """`reference.batch_norm_act`, for float32 parameters and running statistics."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor | None, settings: NormSettings
    ) -> Tensor:
        with launching(x) as gpu:
            y, norm = norm_forward(gpu, x, None, weight, bias, residual, settings)
        # Only a second derivative reads `y`, which the next layer keeps anyway.
        save(ctx, (x, weight, bias), None if settings.slope == 1 else y, norm, settings.eps)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, y, norm, eps = saved(ctx)
        if backward_is_differentiated():
            statistics = torch.stack([norm.statistics[0], norm.statistics[1] ** -2 - eps])
            *grads, grad_residual = reference_norm_gradients(
                grad,
                inputs,
                ctx.needs_input_grad[:3],
                y,
                norm.counts,
                statistics,
                norm.training,
                eps,
                norm.slope,
            )
        else:
            with launching(grad) as gpu:
                found = norm_backward(gpu, grad, norm)
            grads, grad_residual = [found.x, found.weight, found.bias], found.residual
        return *grads, grad_residual if ctx.needs_input_grad[3] else None, None


def _with_sums(norm: Norm) -> Norm:
    parts = max(1, min(_WANTED_BLOCKS // _tiles(norm.x), len(norm.x) // _FEWEST_ROWS))
    return norm._replace(partial_sums=norm.weight.new_empty(parts, 2, len(norm.weight)))


def _tiles(rows: Tensor) -> int:
    return -(-rows.size(1) // _TILE)


def _empty_signs(rows: Tensor) -> Tensor:
    """A byte for each thread's channels: see `norm_vector` in kernels.h."""
    vector = 1 if rows.size(1) * rows.element_size() % 16 else 16 // rows.element_size()
    return rows.new_empty(_tiles(rows), len(rows), _TILE // vector, dtype=torch.uint8)
