"""Checks every operator's kernel on a device against its reference, for `fedgraph doctor`."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from fedgraph import ops
from fedgraph.ops import gpu_trial
from fedgraph.ops.attention import trial

Operator = Callable[..., Tensor]

# These sizes do not fill the last vector or the last tile.
_NODES, _JOINTS, _CHANNELS = (2, 7, 19), 19, 40


def _batch_norm(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, backend: str) -> Tensor:
    mean, variance = torch.zeros_like(weight), torch.ones_like(weight)
    return ops.batch_norm_act(
        x, weight, bias, mean, variance, residual=residual, training=True, slope=0.1, backend=backend
    )


def _rank_one_maps(rows: Tensor, columns: Tensor, backend: str) -> Tensor:
    return ops.rank_one_maps(rows, columns, columns[:2], columns.flatten(0, 1)[:_JOINTS], backend=backend)


_X, _PAIRS = (*_NODES, _CHANNELS), (_JOINTS, _JOINTS)
# Each operator, the shapes of its activations, and those of its other inputs.
_CPU_OPERATORS: list[tuple[Operator, list[tuple[int, ...]], list[tuple[int, ...]]]] = [
    (partial(ops.temporal_conv, stride=2), [_X], [(24, _CHANNELS, 5), (24,)]),
    (_batch_norm, [_X, _X], [(_CHANNELS,), (_CHANNELS,)]),
    (_rank_one_maps, [], [(3, 7, _JOINTS), (3, 7, _JOINTS)]),
    (ops.channel_mix, [_X], [(24, _CHANNELS), (24,), (2, 3, 4, *_PAIRS), (3, 8, *_PAIRS), (3,)]),
]


def largest_error(device: torch.device, dtype: torch.dtype) -> float:
    """The largest error of an output or gradient in `dtype`, against the reference in float64."""
    if device.type == "cuda":
        return gpu_trial.largest_error(trial.Sizes(), device, dtype)
    normal = partial(torch.randn, generator=torch.Generator().manual_seed(0), dtype=torch.float32)
    errors = [trial.attention_error(trial.make_inputs(trial.Sizes(), device, dtype))]
    for operator, activations, others in _CPU_OPERATORS:
        inputs = [normal(shape).to(dtype) for shape in activations] + [normal(shape) for shape in others]
        exact = _results(operator, [value.double() for value in inputs], "reference")
        errors.append(trial.relative_error(_results(operator, inputs, "fused"), exact))
    return max(errors)


def _results(operator: Operator, inputs: Sequence[Tensor], backend: str) -> list[Tensor]:
    leaves = [value.detach().requires_grad_() for value in inputs]
    out = operator(*leaves, backend=backend)
    grad = (torch.arange(out.numel()) % 7 - 2).view(out.shape).to(out.dtype)
    return [out.detach(), *torch.autograd.grad(out, leaves, grad)]
