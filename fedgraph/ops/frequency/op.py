"""FreqMixFormer's operators: fused on the CPU, and plain PyTorch elsewhere.

`reference.py` has their equations and shapes.
"""

import torch
from torch import Tensor

import fedgraph.ops.frequency.cpu  # noqa: F401  (defines and implements the operators)
from fedgraph.ops.backend import runs_fused_on_cpu
from fedgraph.ops.frequency import checks, reference
from fedgraph.ops.precision import autocast, widen


def rank_one_maps(
    rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None = None, *, backend: str = "auto"
) -> Tensor:
    """Weighted sums of softmax maps of rank-one scores. `weight` and `basis` get no gradient."""
    arguments = (
        widen(rows),
        widen(columns),
        widen(weight).detach(),
        None if basis is None else widen(basis).detach(),
    )
    checks.rank_one_maps(*arguments)
    operators = torch.ops.fedgraph if runs_fused_on_cpu(backend, rows) else reference
    return operators.rank_one_maps(*arguments).to(rows.dtype)


def channel_mix(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    dynamic: Tensor,
    prior: Tensor,
    gate_taps: Tensor,
    *,
    backend: str = "auto",
) -> Tensor:
    """Project, aggregate each channel along a graph of its own, and gate. The kernel stores no such graph."""
    arguments = autocast(x), *map(widen, (weight, bias, dynamic, prior, gate_taps))
    checks.channel_mix(*arguments)
    if not runs_fused_on_cpu(backend, x):
        return reference.channel_mix(*arguments)
    return torch.ops.fedgraph.channel_mix(*arguments, torch.is_grad_enabled())[0]
