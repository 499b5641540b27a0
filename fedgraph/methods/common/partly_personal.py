"""The base of the methods in which part of the model never leaves its client."""

from abc import abstractmethod

from fedgraph.federation.ensemble import Ensemble, single
from fedgraph.federation.payload import Payload, Weights
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import pick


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
        weights = self.joined(message, state)
        completed = self.completed(trainer, weights) if self.personal and not state else weights
        return None if completed is None else single(completed)

    def completed(self, trainer: Trainer, weights: Weights) -> Weights | None:
        """The model of a client that has not trained, whose personal part is therefore the initial one."""
        return None if trainer.client.unseen else weights

    def joined(self, message: Payload, state: Payload) -> Weights:
        """The whole model: the part received and the part kept."""
        return self.task.initial | message["model"] | state.get("personal", {})

    def parted(self, weights: Weights) -> tuple[Payload, Payload]:
        """The reply and the state: the part to send and the part to keep."""
        return {"model": pick(weights, self.shared)}, {"personal": pick(weights, self.personal)}
