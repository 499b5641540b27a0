"""The optimiser of local training."""

from collections.abc import Iterable

import torch
from torch import Tensor

from fedgraph.config import TrainConfig


def build_optimiser(parameters: Iterable[Tensor], train: TrainConfig, lr: float) -> torch.optim.Optimizer:
    return torch.optim.SGD(
        parameters,
        lr=lr,
        momentum=train.momentum,
        nesterov=train.nesterov and train.momentum > 0,
        weight_decay=train.weight_decay,
        fused=True,
    )
