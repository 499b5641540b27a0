"""FreqMixFormer's operators: fused on the CPU, and plain PyTorch elsewhere.

`freq_reference.py` has their equations and shapes.
"""

import torch
from torch import Tensor

import fedgraph.ops.freq_cpu  # noqa: F401  (defines and implements the operators)
from fedgraph.ops import freq_checks, freq_reference
from fedgraph.ops.backend import runs_fused_on_cpu
from fedgraph.ops.precision import autocast, widen


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor, *, backend: str = "auto") -> Tensor:
    """Weighted sums of softmax maps of rank-one scores. `weight` is a constant: it gets no gradient."""
    arguments = widen(rows), widen(columns), widen(weight).detach()
    freq_checks.rank_one_maps(*arguments)
    operators = torch.ops.fedgraph if runs_fused_on_cpu(backend, rows) else freq_reference
    return operators.rank_one_maps(*arguments).to(rows.dtype)


def channel_mix(
    values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor, *, backend: str = "auto"
) -> Tensor:
    """Aggregate over joints, each channel with its own graph. The fused form never stores those graphs."""
    arguments = autocast(values), widen(dynamic), widen(prior), widen(scale)
    freq_checks.channel_mix(*arguments)
    operators = torch.ops.fedgraph if runs_fused_on_cpu(backend, values) else freq_reference
    return operators.channel_mix(*arguments)
