"""FreqMixFormer's operators in `torch.library`: schemas, shapes and gradients."""

from typing import Any

import torch
from torch import Tensor
from torch.library import register_autograd

from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients
from fedgraph.ops.frequency import checks, reference
from fedgraph.ops.library import define, empty_like, save_inputs


def maps_shape(rows: Tensor, columns: Tensor, weight: Tensor) -> tuple[int, ...]:
    """The result's shape, once the arguments are checked."""
    checks.rank_one_maps(rows, columns, weight)
    return rows.size(0), weight.size(0), rows.size(2), rows.size(2)


def mixed_shape(values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor) -> tuple[int, ...]:
    """The result's shape, once the arguments are checked."""
    checks.channel_mix(values, dynamic, prior, scale)
    return *values.shape[:3], scale.size(1)


@define
def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor) -> Tensor:
    return rows.new_empty(maps_shape(rows, columns, weight))


@define
def rank_one_maps_backward(
    grad: Tensor, rows: Tensor, columns: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    return empty_like(rows, columns)


@define
def channel_mix(values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor) -> Tensor:
    return values.new_empty(mixed_shape(values, dynamic, prior, scale))


@define
def channel_mix_backward(
    grad: Tensor, values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return empty_like(values, dynamic, prior, scale)


def _maps_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    if backward_is_differentiated():
        return reference_gradients(reference.rank_one_maps, ctx.saved_tensors, ctx.needs_input_grad, grad)
    return *torch.ops.fedgraph.rank_one_maps_backward(grad, *ctx.saved_tensors), None


def _mix_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    if backward_is_differentiated():
        return reference_gradients(reference.channel_mix, ctx.saved_tensors, ctx.needs_input_grad, grad)
    return torch.ops.fedgraph.channel_mix_backward(grad, *ctx.saved_tensors)


register_autograd("fedgraph::rank_one_maps", _maps_backward, setup_context=save_inputs)
register_autograd("fedgraph::channel_mix", _mix_backward, setup_context=save_inputs)
