"""The base of the methods in which part of the model never leaves its client."""

from abc import abstractmethod

from fedgraph.methods import Ensemble, FedAvg, Payload, Trainer, Weights, pick, single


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
        learner = trainer.learner(self.whole_model(message, state))
        trainer.fit(learner)
        return self.reply_and_state(learner.weights())

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        weights = self.whole_model(message, state)
        model = self.newcomer_model(trainer, weights) if self.personal and not state else weights
        return None if model is None else single(model)

    def newcomer_model(self, trainer: Trainer, weights: Weights) -> Weights | None:
        """The model of a client that has not trained, or None. `weights` has the initial personal part."""
        return None if trainer.client.unseen else weights

    def whole_model(self, message: Payload, state: Payload) -> Weights:
        """The tensors that the client received, with those that it kept."""
        return self.task.initial | message["model"] | state.get("personal", {})

    def reply_and_state(self, weights: Weights) -> tuple[Payload, Payload]:
        """Split a model into the part to send and the part to keep."""
        return {"model": pick(weights, self.shared)}, {"personal": pick(weights, self.personal)}
