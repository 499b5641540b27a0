"""Takes derivatives through the reference operators where the kernels cannot.

The kernels give first derivatives in reverse mode, and nothing else.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def transforms_active() -> bool:
    """Whether a `torch.func` transform or forward-mode differentiation is running.

    torch has no public way to ask. Its own `autograd.Function` and compiler read these two.
    """
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def backward_is_differentiated() -> bool:
    """Whether the running backward pass must itself be differentiable, as with `create_graph=True`."""
    return torch.is_grad_enabled() or transforms_active()


def reference_gradients(
    reference: Callable[..., Tensor], inputs: Sequence[Any], needed: Sequence[bool], grad: Tensor
) -> tuple[Tensor | None, ...]:
    """The gradients of `reference(*inputs)` for the `needed` inputs, as differentiable tensors."""
    with torch.enable_grad(), torch.autocast(grad.device.type, enabled=False):
        # One input may have been computed from another. Views keep that path out of these gradients.
        views: list[Any] = [None if value is None else value.view_as(value) for value in inputs]
        wanted = [view for view, is_needed in zip(views, needed, strict=True) if is_needed]
        grads = iter(
            torch.autograd.grad(reference(*views), wanted, grad, create_graph=True) if wanted else ()
        )
    return tuple(next(grads) if is_needed else None for is_needed in needed)
