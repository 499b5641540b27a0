"""FreqMixFormer's operators in `torch.library`: schemas, shapes and gradients."""

from typing import Any

import torch
from torch import Tensor
from torch.library import define, register_autograd, register_fake

from fedgraph.ops.frequency import checks

_MAPS = "Tensor rows, Tensor columns, Tensor weight"
_MIX = "Tensor values, Tensor dynamic, Tensor prior, Tensor scale"

define("fedgraph::rank_one_maps", f"({_MAPS}) -> Tensor")
# Gradients of rows and columns.
define("fedgraph::rank_one_maps_backward", f"(Tensor grad, {_MAPS}) -> (Tensor, Tensor)")
define("fedgraph::channel_mix", f"({_MIX}) -> Tensor")
define("fedgraph::channel_mix_backward", f"(Tensor grad, {_MIX}) -> (Tensor, Tensor, Tensor, Tensor)")


def maps_shape(rows: Tensor, columns: Tensor, weight: Tensor) -> tuple[int, ...]:
    """The result's shape, once the arguments are checked."""
    checks.rank_one_maps(rows, columns, weight)
    return rows.size(0), weight.size(0), rows.size(2), rows.size(2)


def mixed_shape(values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor) -> tuple[int, ...]:
    """The result's shape, once the arguments are checked."""
    checks.channel_mix(values, dynamic, prior, scale)
    return *values.shape[:3], scale.size(1)


@register_fake("fedgraph::rank_one_maps")
def _(*maps: Tensor) -> Tensor:
    return maps[0].new_empty(maps_shape(*maps))


@register_fake("fedgraph::rank_one_maps_backward")
def _(grad: Tensor, rows: Tensor, columns: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return rows.new_empty(rows.shape), columns.new_empty(columns.shape)


@register_fake("fedgraph::channel_mix")
def _(*mix: Tensor) -> Tensor:
    return mix[0].new_empty(mixed_shape(*mix))


@register_fake("fedgraph::channel_mix_backward")
def _(grad: Tensor, *mix: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in mix)


def _save_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _maps_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *torch.ops.fedgraph.rank_one_maps_backward(grad, *ctx.saved_tensors), None


def _mix_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
    return torch.ops.fedgraph.channel_mix_backward(grad, *ctx.saved_tensors)


register_autograd("fedgraph::rank_one_maps", _maps_backward, setup_context=_save_inputs)
register_autograd("fedgraph::channel_mix", _mix_backward, setup_context=_save_inputs)
