"""Mixed precision: activations may be 16-bit, while graphs, parameters and sums stay float32."""

import torch
from torch import Tensor

_HALVES = (torch.bfloat16, torch.float16)


def autocast(activation: Tensor) -> Tensor:
    """Lower a float32 activation as `torch.autocast` would for a matrix product."""
    kind = activation.device.type
    if activation.dtype == torch.float32 and kind != "meta" and torch.is_autocast_enabled(kind):
        return activation.to(torch.get_autocast_dtype(kind))
    return activation


def widen(tensor: Tensor) -> Tensor:
    """Raise a 16-bit tensor to float32."""
    return tensor.float() if tensor.dtype in _HALVES else tensor
