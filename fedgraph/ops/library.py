"""Declares operators in `torch.library`."""

from collections.abc import Callable
from typing import Any, TypeVarTuple, cast

import torch
from torch import Tensor

_Tensors = TypeVarTuple("_Tensors")


def define(shapes: Callable[..., Any]) -> None:
    """Declare `torch.ops.fedgraph.<name>` from the function that gives the shapes of its results.

    The function's annotations become the schema. Each device then registers its own implementation.
    """
    name = f"fedgraph::{shapes.__name__}"
    torch.library.define(name, torch.library.infer_schema(shapes, mutates_args=()))
    torch.library.register_fake(name, shapes)


def empty_like(*tensors: *_Tensors) -> tuple[*_Tensors]:
    """A tuple of new contiguous tensors, shaped like `tensors`."""
    made = tuple(tensor.new_empty(tensor.shape) for tensor in cast(tuple[Tensor, ...], tensors))
    return cast(tuple[*_Tensors], made)


def save_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    """A `setup_context` for an operator whose backward pass needs only its inputs."""
    ctx.save_for_backward(*inputs)
