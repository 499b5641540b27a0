"""Federated learning with personalisation layers."""

from dataclasses import dataclass, field
from typing import Any

from fedgraph.methods import Task, Trainer, Weights, setting
from fedgraph.methods.common import PartlyPersonal, tensor_names_in, with_fitted_head


class FedPer(PartlyPersonal):
    """From "Federated Learning with Personalization Layers" (Arivazhagan et al., arXiv:1912.00818).

    Client i trains the shared body φ and its own head hᵢ together, and sends the body alone:

        (φᵢ, hᵢ) ← SGD(φ, hᵢ),   φ ← Σ nᵢφᵢ / Σ nᵢ.
    """

    @dataclass
    class Settings:
        #: The submodules that stay on the client.
        head: list[str] = field(default_factory=lambda: ["classifier"])
        #: The epochs in which a client that has not trained fits a head before it is scored.
        support_epochs: int = setting(5, at_least=1)

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self._head = tensor_names_in(task, settings.head, "method.head")

    @property
    def scored_with(self) -> str:
        return "the shared body and its own head" if self.personal else "the global model"

    @property
    def unseen_scored_with(self) -> str:
        fitted = "the shared body and a head fitted on its support set, or nothing if it has none"
        return fitted if self.personal else "the global model"

    @property
    def personal(self) -> frozenset[str]:
        return self._head

    def newcomer_model(self, trainer: Trainer, weights: Weights) -> Weights | None:
        if len(trainer.labelled) == 0:
            return None
        # The round's rate may have decayed to almost nothing, and this head starts from scratch.
        return with_fitted_head(
            trainer, weights, self._head, self.settings.support_epochs, self.task.train.lr
        )
