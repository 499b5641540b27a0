"""Federated averaging with a proximal term."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.methods import FedAvg, Learner, Payload, Trainer, Weights, setting
from fedgraph.training.arithmetic import add, difference


class FedProx(FedAvg):
    """From "Federated Optimization in Heterogeneous Networks" (Li et al., MLSys 2020).

    With w the model received, client i minimises

        fᵢ(x) + (μ/2)‖x − w‖²,

    so each gradient gains μ(x − w). The server is FedAvg's.
    """

    @dataclass
    class Settings:
        mu: float = setting(0.01, at_least=0)

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(message["model"])
        trainer.fit(
            learner, proximal_backward(learner, trainer.on_device(message["model"]), self.settings.mu)
        )
        return {"model": learner.weights()}, state


def proximal_backward(learner: Learner, anchor: Weights, strength: float) -> Callable[[Batch], Tensor]:
    """`learner.backward` with the gradient of (strength/2)‖x − anchor‖² added. The loss is without it."""

    def backward(batch: Batch) -> Tensor:
        loss = learner.backward(batch)
        add(learner.gradients, difference(learner.parameters, anchor), strength)
        return loss

    return backward
