"""The base of the methods in which part of the model never leaves its client."""

from abc import abstractmethod

from fedgraph.federation.ensemble import Ensemble, single
from fedgraph.federation.payload import Payload, Weights
from fedgraph.federation.trainer import Trainer
from fedgraph.federation.weights import pick
from fedgraph.methods.fedavg import FedAvg


class PartlyPersonal(FedAvg):
    """FedAvg on all tensors but the `personal` ones, which start from the common initial model."""

    @property
    @abstractmethod
    def personal(self) -> frozenset[str]:
        """The names of the tensors that stay on the client."""

    @property
    def shared(self) -> frozenset[str]:
        return self.task.names.all - self.personal

    def general_model(self, state: Payload) -> Weights | None:
        return None if self.personal else state["model"]

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(self.joined(message, state))
        trainer.fit(learner)
        return self.parted(learner.weights())

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        if trainer.client.unseen and self.personal:
            return self.unseen_model(trainer, message)
        return single(self.joined(message, state))

    def unseen_model(self, trainer: Trainer, message: Payload) -> Ensemble | None:
        """The model of a client that has no personal part, since it never trained."""
        return None

    def joined(self, message: Payload, state: Payload) -> Weights:
        """The whole model: the part received and the part kept."""
        return self.task.initial | message["model"] | state.get("personal", {})

    def parted(self, weights: Weights) -> tuple[Payload, Payload]:
        """The reply and the state: the part to send and the part to keep."""
        return {"model": pick(weights, self.shared)}, {"personal": pick(weights, self.personal)}
