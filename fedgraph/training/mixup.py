"""Mixup (Zhang et al., "mixup: Beyond Empirical Risk Minimization", arXiv:1710.09412)."""

from copy import copy

import numpy as np
import torch.nn.functional as F
from torch_geometric.data import Batch


def mix_up(batch: Batch, alpha: float, num_classes: int, rng: np.random.Generator) -> Batch:
    """Blend each clip of a shuffled batch with the one before it.

        x ← λxᵢ + (1 − λ)xᵢ₋₁,   y ← λyᵢ + (1 − λ)yᵢ₋₁,   λ ~ Beta(α, α)

    The result's `y` holds each class's share, `[clips, classes]`.
    """
    share = float(rng.beta(alpha, alpha))
    clips = batch.x.unflatten(0, (len(batch.y), -1))
    labels = F.one_hot(batch.y, num_classes).to(clips.dtype)
    mixed = copy(batch)
    mixed.x = clips.roll(1, dims=0).lerp(clips, share).flatten(0, 1)
    mixed.y = labels.roll(1, dims=0).lerp(labels, share)
    return mixed
