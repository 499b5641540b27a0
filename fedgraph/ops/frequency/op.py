"""FreqMixFormer's operators: fused on the CPU, and plain PyTorch elsewhere.

`reference.py` has their equations and shapes.
"""

import torch
from torch import Tensor

import fedgraph.ops.frequency.cpu  # noqa: F401  (defines and implements the operators)
from fedgraph.ops.backend import runs_fused_on_cpu
from fedgraph.ops.frequency import checks, reference
from fedgraph.ops.precision import autocast, widen


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor, *, backend: str = "auto") -> Tensor:
    """Weighted sums of softmax maps of rank-one scores. `weight` is a constant: it gets no gradient."""
    arguments = widen(rows), widen(columns), widen(weight).detach()
    checks.rank_one_maps(*arguments)
    operators = torch.ops.fedgraph if runs_fused_on_cpu(backend, rows) else reference
    return operators.rank_one_maps(*arguments).to(rows.dtype)


def channel_mix(
    values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor, *, backend: str = "auto"
) -> Tensor:
    """Aggregate over joints, each channel with its own graph. The fused form never stores those graphs."""
    arguments = autocast(values), widen(dynamic), widen(prior), widen(scale)
    checks.channel_mix(*arguments)
    operators = torch.ops.fedgraph if runs_fused_on_cpu(backend, values) else reference
    return operators.channel_mix(*arguments)
