"""The loss of local training."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.config import TrainConfig
from fedgraph.training.client import ClientData


class Loss:
    """One client's cross-entropy, with label smoothing, over the classes that it may predict."""

    def __init__(self, train: TrainConfig, data: ClientData, num_classes: int, device: torch.device) -> None:
        self._smoothing = train.label_smoothing
        allowed = np.ones(num_classes, dtype=bool)
        if train.own_classes and not data.client.unseen:
            allowed = np.isin(range(num_classes), data.labels[data.train])
        self._allowed = torch.from_numpy(allowed).to(device)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean over a batch."""
        log_probabilities = self.restrict(logits).log_softmax(dim=-1)
        loss = F.nll_loss(log_probabilities, labels)
        if not self._smoothing:
            return loss
        return torch.lerp(loss, -log_probabilities[:, self._allowed].mean(), self._smoothing)

    def restrict(self, logits: Tensor) -> Tensor:
        """Logits in full precision. Under `train.own_classes`, other clients' classes are ruled out."""
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return logits.masked_fill(~self._allowed.to(logits.device), -math.inf)
