"""Federated representation learning."""

from dataclasses import dataclass
from typing import Any

from fedgraph.errors import InputError
from fedgraph.methods import Payload, Task, Trainer, pick, setting
from fedgraph.methods.common import with_fitted_head
from fedgraph.methods.fedper import FedPer


class FedRep(FedPer):
    """From "Exploiting Shared Representations for Personalized Federated Learning"
    (Collins et al., ICML 2021).

    As FedPer, but head and body take turns, each with the other frozen:

        hᵢ ← SGD on hᵢ of fᵢ(φ, hᵢ),   then   φᵢ ← SGD on φ of fᵢ(φ, hᵢ).
    """

    @dataclass
    class Settings(FedPer.Settings):
        head_epochs: int = setting(4, at_least=0)
        #: By default, `train.local_epochs`.
        body_epochs: int | None = setting(None, at_least=0)

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        if not (self.personal & task.names.parameters and self.shared & task.names.parameters):
            raise InputError(
                f"method.head is {settings.head}, which leaves fedrep's head or body with nothing to train. "
                "Name some of the model's layers, such as [classifier]."
            )

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        weights = self.whole_model(message, state)
        # With an untrained body's running statistics, the features are so large that the head diverges.
        frozen = trainer.with_own_statistics(weights)
        fitted = with_fitted_head(trainer, frozen, self.personal, self.settings.head_epochs, trainer.lr)
        weights = weights | pick(fitted, self.personal)
        body = trainer.learner(weights, trained=self.shared)
        trainer.fit(body, batches=trainer.batches(self.settings.body_epochs))
        return self.reply_and_state(weights | pick(body.weights(), self.shared))
