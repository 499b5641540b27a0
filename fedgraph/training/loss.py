"""The loss of local training."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.config import TrainConfig
from fedgraph.training.client import ClientData


class Loss:
    """One client's cross-entropy, with label smoothing, over the classes that it may predict.

    Under `train.class_weights=balanced`, a clip of class c counts n / (K · n_c) times, where the client
    has n training clips of K classes, and n_c of class c.
    """

    def __init__(self, train: TrainConfig, data: ClientData, num_classes: int, device: torch.device) -> None:
        self._smoothing = train.label_smoothing
        allowed = np.ones(num_classes, dtype=bool)
        if train.own_classes and not data.client.unseen:
            allowed = np.isin(range(num_classes), data.labels[data.train])
        self._ruled_out = torch.from_numpy(~allowed).to(device)
        # Indices, since selecting by a mask waits for a GPU to count it.
        self._allowed = torch.from_numpy(np.flatnonzero(allowed)).to(device)
        self._weights: Tensor | None = None
        if train.class_weights == "balanced" and not data.client.unseen:
            counts = np.bincount(data.labels[data.train], minlength=num_classes)
            weights = np.where(counts > 0, counts[counts > 0].mean() / np.maximum(counts, 1), 1)
            self._weights = torch.tensor(weights, dtype=torch.float32, device=device)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean over a batch. `labels` are class indices, or under mixup `[clips, classes]` shares."""
        log_probabilities = self.restrict(logits).log_softmax(dim=-1)
        if labels.dim() == 2 or self._weights is not None:
            return self._weighted(log_probabilities, labels)
        loss = F.nll_loss(log_probabilities, labels)
        if not self._smoothing:
            return loss
        return torch.lerp(loss, -log_probabilities[:, self._allowed].mean(), self._smoothing)

    def restrict(self, logits: Tensor) -> Tensor:
        """Logits in full precision. Under `train.own_classes`, other clients' classes are ruled out."""
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return logits.masked_fill(self._ruled_out.to(logits.device), -math.inf)

    def _weighted(self, log_probabilities: Tensor, labels: Tensor) -> Tensor:
        shares = labels if labels.dim() == 2 else F.one_hot(labels, log_probabilities.size(1))
        shares = shares.to(log_probabilities.dtype)
        if self._weights is not None:
            shares = shares * self._weights
        shares = shares[:, self._allowed]
        targets = torch.lerp(shares, shares.mean(dim=1, keepdim=True), self._smoothing)
        return -(targets * log_probabilities[:, self._allowed]).sum(dim=1).mean()
