"""Personal models that are regularised towards the global model."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.methods import Client, Ensemble, FedAvg, Payload, Trainer, log, setting, single
from fedgraph.methods.fedprox import proximal_backward


class Ditto(FedAvg):
    """From "Ditto: Fair and Robust Federated Learning Through Personalization" (Li et al., ICML 2021).

    The global model is FedAvg's. On the same batches, and with w the model received, a client also trains
    a personal model v, which it keeps and is scored with:

        v ← v − η(∇fᵢ(v) + λ(v − w)).
    """

    @dataclass
    class Settings:
        #: λ.
        pull: float = setting(1.0, at_least=0)

    scored_with = "its personal model"

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        if self.task.train.lr * self.settings.pull >= 2:
            log.warning("train.lr × method.pull is 2 or more, so personal models may diverge. Lower one.")
        return super().initial_state(clients)

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        shared = trainer.learner(message["model"])
        personal = trainer.learner(state.get("personal", self.task.initial))
        personal_backward = proximal_backward(
            personal, trainer.on_device(message["model"]), self.settings.pull
        )

        def backward(batch: Batch) -> Tensor:
            trainer.require_finite(personal_backward(batch))
            personal.step()
            return shared.backward(batch)

        trainer.fit(shared, backward)
        return {"model": shared.weights()}, {"personal": personal.weights()}

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        return single(state.get("personal") or message["model"])
