"""The optimiser of local training, and the part of its state that a client keeps between rounds."""

from collections.abc import Callable
from typing import Any

import torch

from fedgraph.config import TrainConfig
from fedgraph.training.weights import Weights, copy_weights, moved

#: For each parameter's name, the optimiser's tensors: SGD's momentum, or AdamW's moments and step count.
OptimiserState = dict[str, Weights]


class Optimiser:
    """SGD or AdamW (Loshchilov and Hutter, arXiv:1711.05101) on named parameters, after gradient clipping.

    Args:
        state: What `state()` returned in an earlier round. A parameter that it lacks starts afresh.
    """

    def __init__(self, parameters: Weights, train: TrainConfig, lr: float, state: OptimiserState) -> None:
        self._parameters = parameters
        self._clip_norm = train.clip_norm
        shared: dict[str, Any] = {"lr": lr, "weight_decay": train.weight_decay, "fused": True}
        self._optimiser: torch.optim.Optimizer
        if train.optimizer == "adamw":
            self._optimiser = torch.optim.AdamW(parameters.values(), betas=(train.momentum, 0.999), **shared)
        else:
            nesterov = train.nesterov and train.momentum > 0
            self._optimiser = torch.optim.SGD(
                parameters.values(), momentum=train.momentum, nesterov=nesterov, **shared
            )
        earlier = _each(state, lambda tensors: moved(tensors, next(iter(parameters.values())).device))
        for name, parameter in parameters.items():
            if name in earlier:
                # Copies, since a round must not change the state that it started from.
                self._optimiser.state[parameter] = {
                    key: value.clone() for key, value in earlier[name].items()
                }

    def step(self) -> None:
        if self._clip_norm is not None:
            torch.nn.utils.clip_grad_norm_(self._parameters.values(), self._clip_norm)
        self._optimiser.step()

    def state(self) -> OptimiserState:
        """A snapshot in main memory."""
        states = {name: self._optimiser.state.get(parameter) for name, parameter in self._parameters.items()}
        return _each({name: state for name, state in states.items() if state}, copy_weights)


def _each(state: OptimiserState, transfer: Callable[[Weights], Weights]) -> OptimiserState:
    """`state`, with all its tensors passed through `transfer` together."""
    flat = transfer({f"{name} {key}": tensor for name in state for key, tensor in state[name].items()})
    return {name: {key: flat[f"{name} {key}"] for key in tensors} for name, tensors in state.items()}
