"""Normalised averaging."""

from collections.abc import Mapping

from fedgraph.methods import FedAvg, Payload, Reply, Round, Sum, Term, Trainer, pick
from fedgraph.methods.common import effective_steps, moved_towards


class FedNova(FedAvg):
    """From "Tackling the Objective Inconsistency Problem in Heterogeneous Federated Optimization"
    (Wang et al., NeurIPS 2020).

    A client trains as in FedAvg and reports aᵢ, its number of steps corrected for momentum, under the key
    `mass`. With pᵢ its share of the clips, the server sets the parameters to

        w ← w − τ Σ pᵢ(w − wᵢ) / aᵢ,   τ = Σ pᵢaᵢ,

    and the running statistics to their mean under pᵢ.
    """

    needs_plain_sgd = True
    sum_names = ("model", "statistics", "steps")

    def fault_in(self, reply: Payload) -> str | None:
        steps = reply.get("mass")
        return None if isinstance(steps, int | float) and steps > 0 else "its 'mass' is not a positive number"

    def contribution_of(self, reply: Reply) -> dict[str, Term]:
        model, steps, clips = reply.payload["model"], reply.payload["mass"], reply.client.train_clips
        parameters = self.task.names.parameters
        return {
            "model": Term(pick(model, parameters), clips / steps),
            "statistics": Term(pick(model, self.shared - parameters), clips),
            "steps": Term({}, clips * steps),
        }

    def update_from_sums(self, state: Payload, sums: Mapping[str, Sum], this_round: Round) -> Payload:
        normalised, clips = sums["model"], sums["statistics"].total_weight
        tau = this_round.record["effective_steps"] = sums["steps"].total_weight / clips
        # Σ pᵢ(w − wᵢ)/aᵢ = (Σ pᵢ/aᵢ)(w − m), where m is the mean of the wᵢ under the weights pᵢ/aᵢ.
        factor = tau * normalised.total_weight / clips
        moved = moved_towards(state["model"], normalised.mean, factor, self.task.names.parameters)
        return {"model": state["model"] | sums["statistics"].mean | moved}

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(message["model"])
        steps = effective_steps(trainer.fit(learner), self.task.train)
        return {"model": learner.weights(), "mass": steps}, state
