"""Normalised averaging."""

from collections.abc import Iterator

from fedgraph.federation.method import Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.methods.common.steps import momentum_mass, moved_towards
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import WeightedMean, pick


class FedNova(FedAvg):
    """From "Tackling the Objective Inconsistency Problem in Heterogeneous Federated Optimization"
    (Wang et al., NeurIPS 2020).

    A client trains as in FedAvg and reports aᵢ, its number of steps corrected for momentum. With pᵢ its
    share of the clips, the server sets the parameters to

        w ← w − τ Σ pᵢ(w − wᵢ) / aᵢ,   τ = Σ pᵢaᵢ,

    and the running statistics to their mean under pᵢ.
    """

    needs_plain_sgd = True

    def fault_in(self, reply: Payload) -> str | None:
        mass = reply.get("mass")
        return None if isinstance(mass, int | float) and mass > 0 else "its 'mass' is not a positive number"

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        parameters = self.task.names.parameters
        plain, normalised, total_mass = WeightedMean(), WeightedMean(), 0.0
        for reply in replies:
            model, mass, clips = reply.payload["model"], reply.payload["mass"], reply.client.train_clips
            plain.add(pick(model, self.shared - parameters), clips)
            normalised.add(pick(model, parameters), clips / mass)
            total_mass += clips * mass
        tau = this_round.record["effective_steps"] = total_mass / plain.total_weight
        # Σ pᵢ(w − wᵢ)/aᵢ is Σ pᵢ/aᵢ times the way to the mean whose weights are pᵢ/aᵢ.
        factor = tau * normalised.total_weight / plain.total_weight
        moved = moved_towards(state["model"], normalised.result(), factor, parameters)
        return {"model": state["model"] | plain.result() | moved}

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(message["model"])
        mass = momentum_mass(trainer.fit(learner), self.task.train)
        return {"model": learner.weights(), "mass": mass}, state
