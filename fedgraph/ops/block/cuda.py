"""The block on a GPU.

As one operator it converts all its weights in one launch, leaves each bias to the batch norm after it, and
adds the residuals' gradients inside kernels that run anyway.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.ops.attention.cuda import Attention
from fedgraph.ops.block import reference
from fedgraph.ops.block.layers import (
    ATTENTION,
    FEED_FORWARD,
    FIRST_SHORTCUT,
    TEMPORAL,
    Layer,
    Plan,
    flatten,
    unflatten,
)
from fedgraph.ops.cuda import Gpu, converted, launching, save, saved
from fedgraph.ops.dense.cuda import Norm, NormGradients, norm_backward, norm_forward
from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients


class Block(torch.autograd.Function):
    """`reference.stgat_block`, for float32 parameters. In training it updates the running statistics."""

    @staticmethod
    def forward(ctx: Any, plan: Plan, x: Tensor, *parameters: Tensor) -> Tensor:
        weights, layers = unflatten(parameters)
        inputs: dict[int, Tensor] = {}
        norms: dict[int, Norm] = {}

        def normalise(index: int, x: Tensor, residual: Tensor | None) -> Tensor:
            _, bias, norm_weight, norm_bias = layers[index]
            y, norms[index] = norm_forward(gpu, x, bias, norm_weight, norm_bias, residual, plan.norms[index])
            return y

        def layer(index: int, x: Tensor, residual: Tensor | None = None) -> Tensor:
            inputs[index] = x
            return normalise(index, _convolve(x, matrices[index], plan.strides[index]), residual)

        def shortcut(index: int, x: Tensor) -> Tensor:
            return layer(FIRST_SHORTCUT + index, x) if len(layers) > FIRST_SHORTCUT else x

        with launching(x) as gpu:
            attention = Attention(gpu, weights, plan.wiring)
            wide = [*attention.matrices(), *(each.weight for each in layers[FEED_FORWARD:])]
            projection, *matrices = converted(wide, x.dtype)
            hidden, kept = attention.forward(x, projection, matrices[ATTENTION])
            hidden = normalise(ATTENTION, hidden, shortcut(ATTENTION, x))
            hidden = layer(FEED_FORWARD, hidden, shortcut(FEED_FORWARD, x))
            y = layer(TEMPORAL, hidden, shortcut(TEMPORAL, hidden))
        ctx.plan = plan
        save(ctx, x, parameters, (kept, matrices, inputs, norms))
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, parameters, records = saved(ctx)
        if backward_is_differentiated():
            block = partial(reference.stgat_block, ctx.plan)
            return None, *reference_gradients(block, (x, *parameters), ctx.needs_input_grad[1:], grad)
        with launching(x) as gpu:
            return None, *_gradients(gpu, grad, ctx.plan, parameters, records)


def _gradients(gpu: Gpu, grad: Tensor, plan: Plan, parameters: list[Tensor], records: Any) -> list[Tensor]:
    """The gradients of x and of the parameters."""
    (weights, layers), (kept, matrices, inputs, norms) = unflatten(parameters), records
    by_norm: dict[int, NormGradients] = {}
    by_matrix: dict[int, Tensor] = {}

    def layer(index: int, grad: Tensor, more: Tensor | None = None) -> Tensor:
        by_norm[index] = norm_backward(gpu, grad, norms[index], more)
        operands = inputs[index], matrices[index], plan.strides[index]
        grad_x, by_matrix[index] = _convolution_gradients(by_norm[index].x, *operands)
        return grad_x

    def shortcut(index: int) -> Tensor:
        grad = by_norm[index].residual
        return layer(FIRST_SHORTCUT + index, grad) if len(layers) > FIRST_SHORTCUT else grad

    grad = layer(FEED_FORWARD, layer(TEMPORAL, grad), shortcut(TEMPORAL))
    by_norm[ATTENTION] = norm_backward(gpu, grad, norms[ATTENTION])
    attention, addends = Attention(gpu, weights, plan.wiring), (shortcut(ATTENTION), shortcut(FEED_FORWARD))
    grad_x, (grad_projection, by_matrix[ATTENTION]), grad_heads = attention.backward(
        by_norm[ATTENTION].x, kept, addends
    )
    order = range(len(layers))
    grad_projection, *wide = converted([grad_projection, *(by_matrix[i] for i in order)], torch.float32)
    first = attention.weight_gradients(grad_projection, wide[ATTENTION], grad_heads, by_norm[ATTENTION].shift)
    wide[ATTENTION] = first.output
    grads = [Layer(wide[i], by_norm[i].shift, by_norm[i].weight, by_norm[i].bias) for i in order]
    return [grad_x, *flatten(first, grads)]


def _convolve(x: Tensor, weight: Tensor, stride: int) -> Tensor:
    if weight.dim() == 2 and stride == 1:
        return F.linear(x, weight)
    image, kernel, strides, padding = _as_images(x, weight, stride)
    return F.conv2d(image, kernel, None, strides, padding).permute(0, 2, 3, 1)


def _convolution_gradients(grad: Tensor, x: Tensor, weight: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    if weight.dim() == 2 and stride == 1:
        return grad @ weight, grad.flatten(0, 2).t() @ x.flatten(0, 2)
    image, kernel, *geometry = _as_images(x, weight, stride)
    grad_image, grad_kernel, _ = torch.ops.aten.convolution_backward(
        grad.permute(0, 3, 1, 2),
        image,
        kernel,
        None,
        *geometry,
        (1, 1),
        False,
        (0, 0),
        1,
        (True, True, False),
    )
    return grad_image.permute(0, 2, 3, 1), grad_kernel.view(weight.shape)


def _as_images(
    x: Tensor, weight: Tensor, stride: int
) -> tuple[Tensor, Tensor, tuple[int, int], tuple[int, int]]:
    """cuDNN's channels-last image, kernel, stride and padding."""
    kernel = weight.view(*weight.shape[:2], -1, 1)
    return x.permute(0, 3, 1, 2), kernel, (stride, 1), (kernel.size(2) // 2, 0)
