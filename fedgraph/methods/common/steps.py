"""The length of a client's SGD steps, and a server's step towards a mean."""

from collections.abc import Collection

from fedgraph.config import TrainConfig
from fedgraph.methods import Weights


def effective_steps(steps: int, train: TrainConfig) -> float:
    """a(K): from zero momentum, K steps on a constant gradient g move the model by η·a(K)·g."""
    rho = train.momentum
    lag = rho**2 if train.nesterov else rho
    return (steps - lag * (1 - rho**steps) / (1 - rho)) / (1 - rho)


def moved_towards(start: Weights, end: Weights, factor: float, parameters: Collection[str]) -> Weights:
    """`start + factor·(end − start)` for `parameters` only, since a variance could turn negative."""
    return {
        name: (start[name].double() * (1 - factor) + tensor.double() * factor).to(tensor.dtype)
        for name, tensor in end.items()
        if name in parameters
    }
