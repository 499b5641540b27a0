"""What a client is scored with: one model, or several whose outputs are averaged."""

from collections.abc import Sequence
from typing import Literal, TypedDict

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from fedgraph.training.weights import Weights

Averaged = Literal["logits", "probabilities"]


class Ensemble(TypedDict):
    """Models, their shares (which sum to 1), and which of their outputs are averaged."""

    members: list[Weights]
    shares: list[float]
    averaged: Averaged


def single(weights: Weights) -> Ensemble:
    """The usual case: one model."""
    return Ensemble(members=[weights], shares=[1.0], averaged="logits")


class EnsembleModel(nn.Module):
    """An `Ensemble` loaded into modules. It returns logits, like each of them."""

    def __init__(self, members: Sequence[nn.Module], shares: Sequence[float], averaged: Averaged) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.shares = list(shares)
        self.averaged = averaged

    def forward(self, batch: Batch) -> Tensor:
        logits = torch.stack([member(batch) for member in self.members])
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        shares = logits.new_tensor(self.shares).view(-1, 1, 1)
        if self.averaged == "logits":
            return (shares * logits).sum(dim=0)
        return (shares.log() + logits.log_softmax(dim=-1)).logsumexp(dim=0)
