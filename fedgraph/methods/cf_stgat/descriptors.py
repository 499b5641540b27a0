"""Describes a client's attention parameters as one vector."""

import numpy as np

from fedgraph.methods import Weights
from fedgraph.models.base import SkeletonModel

DESCRIPTORS = ("moments", "flat", "update-moments", "update-flat", "update-direction")


def describe(kind: str, model: SkeletonModel, trained: Weights, received: Weights) -> np.ndarray:
    """The descriptor aᵢ, in float64.

    `moments` is the mean and standard deviation of each head of each attention tensor, and `flat` is all
    their values. The `update-` forms describe `trained − received` in place of `trained`.
    `update-direction` is `update-flat` scaled to length 1, since a client with more clips takes more steps,
    and so makes a longer update.
    """
    heads = _heads(model, trained)
    if kind.startswith("update"):
        heads = [after - before for after, before in zip(heads, _heads(model, received), strict=True)]
    if kind.endswith("moments"):
        return np.concatenate([moment(tensor, axis=1) for tensor in heads for moment in (np.mean, np.std)])
    values = np.concatenate([tensor.ravel() for tensor in heads])
    return values / (np.sqrt(np.square(values).sum()) or 1) if kind == "update-direction" else values


def _heads(model: SkeletonModel, weights: Weights) -> list[np.ndarray]:
    # NumPy, since the order of torch's sums depends on its number of threads.
    heads = model.attention_heads(weights)
    return [heads[name].double().numpy() for name in sorted(heads)]
