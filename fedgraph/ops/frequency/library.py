"""FreqMixFormer's operators in `torch.library`: schemas, shapes and gradients."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.library import register_autograd

from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients
from fedgraph.ops.frequency import checks, reference
from fedgraph.ops.library import define, empty_like, save_inputs

# Up to this many input channels, computing the values again is quicker than keeping them in memory.
_WIDEST_PROJECTED_AGAIN = 64


def maps_shape(rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None) -> tuple[int, ...]:
    """The result's shape, once the arguments are checked."""
    checks.rank_one_maps(rows, columns, weight, basis)
    return rows.size(0), weight.size(0), rows.size(2), rows.size(2)


def mixed_shapes(inputs: Sequence[Tensor], for_backward: bool) -> tuple[tuple[int, ...], ...]:
    """The shapes of `channel_mix`'s three results, once the arguments are checked."""
    checks.channel_mix(*inputs)
    x, weight, _, dynamic, *_ = inputs
    sequences, frames, joints, in_channels = x.shape
    channels = weight.size(0) // dynamic.size(1)
    keeps_values = for_backward and in_channels > _WIDEST_PROJECTED_AGAIN
    return (
        (sequences, frames, joints, channels),
        (sequences, channels if for_backward else 0, frames * joints),
        (sequences, weight.size(0) if keeps_values else 0, frames * joints),
    )


@define
def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None) -> Tensor:
    return rows.new_empty(maps_shape(rows, columns, weight, basis))


@define
def rank_one_maps_backward(
    grad: Tensor, rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None
) -> tuple[Tensor, Tensor]:
    return empty_like(rows, columns)


@define
def channel_mix(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    dynamic: Tensor,
    prior: Tensor,
    gate_taps: Tensor,
    for_backward: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and for the backward pass U and perhaps V, in the kernels' own layout."""
    y, mixed, values = mixed_shapes((x, weight, bias, dynamic, prior, gate_taps), for_backward)
    return x.new_empty(y), weight.new_empty(mixed), x.new_empty(values)


@define
def channel_mix_backward(
    grad: Tensor,
    mixed: Tensor,
    values: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    dynamic: Tensor,
    prior: Tensor,
    gate_taps: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    return empty_like(x, weight, bias, dynamic, prior, gate_taps)


def _maps_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    if backward_is_differentiated():
        return reference_gradients(reference.rank_one_maps, ctx.saved_tensors, ctx.needs_input_grad, grad)
    return *torch.ops.fedgraph.rank_one_maps_backward(grad, *ctx.saved_tensors), None, None


def _save_for_mix(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output[1:], *inputs[:-1])


def _mix_backward(ctx: Any, grad: Tensor | None, *unused: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * len(ctx.needs_input_grad)
    if backward_is_differentiated():
        inputs, needed = ctx.saved_tensors[2:], ctx.needs_input_grad[:-1]
        return *reference_gradients(reference.channel_mix, inputs, needed, grad), None
    return *torch.ops.fedgraph.channel_mix_backward(grad, *ctx.saved_tensors), None


register_autograd("fedgraph::rank_one_maps", _maps_backward, setup_context=save_inputs)
register_autograd("fedgraph::channel_mix", _mix_backward, setup_context=_save_for_mix)
