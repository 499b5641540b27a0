"""Stochastic controlled averaging."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.methods import Client, FedAvg, Payload, Reply, Round, Sum, Term, Trainer, Weights, pick, setting
from fedgraph.methods.common import effective_steps, moved_towards
from fedgraph.training.arithmetic import add


class SCAFFOLD(FedAvg):
    """From "SCAFFOLD: Stochastic Controlled Averaging for Federated Learning"
    (Karimireddy et al., ICML 2020).

    The server's control variate c and each client's cᵢ start at zero. A client steps along g − cᵢ + c, and
    after K steps sends wᵢ and Δcᵢ:

        Δcᵢ = (w − wᵢ) / (η·a(K)) − c,   cᵢ ← cᵢ + Δcᵢ,   c ← c + Σ nᵢΔcᵢ / n,

    where n counts the clips of all clients, present or not. The paper has no momentum, and so a(K) = K.
    """

    @dataclass
    class Settings:
        #: How far the server's parameters move, as a share of the distance to the replies' mean.
        server_lr: float = setting(1.0, above=0)

    needs_plain_sgd = True
    sum_names = ("model", "control_change")

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        return super().initial_state(clients) | {"control": self._zeros()}

    def admit(self, state: Payload, clients: Sequence[Client], joining: Sequence[Client]) -> Payload:
        """c stays the weighted mean of all cᵢ, of which the new ones are zero."""
        kept = 1 - sum(each.train_clips for each in joining) / sum(each.train_clips for each in clients)
        return state | {"control": {name: kept * c for name, c in state["control"].items()}}

    def message(self, state: Payload, client: Client) -> Payload:
        return {"model": state["model"], "control": state["control"]}

    def scoring_messages(self, state: Payload, this_round: Round) -> Callable[[Client], Payload]:
        return lambda client: {"model": state["model"]}

    def fault_in(self, reply: Payload) -> str | None:
        change = reply.get("control_change")
        if (
            isinstance(change, dict)
            and change.keys() == self.task.names.parameters
            and all(isinstance(tensor, Tensor) for tensor in change.values())
        ):
            return None
        return "its 'control_change' is not a tensor for each parameter"

    def contribution_of(self, reply: Reply) -> dict[str, Term]:
        return {name: Term(reply.payload[name], reply.client.train_clips) for name in self.sum_names}

    def update_from_sums(self, state: Payload, sums: Mapping[str, Sum], this_round: Round) -> Payload:
        mean, changes, parameters = sums["model"].mean, sums["control_change"], self.task.names.parameters
        share = changes.total_weight / sum(client.train_clips for client in this_round.clients)
        return {
            "model": mean | moved_towards(state["model"], mean, self.settings.server_lr, parameters),
            "control": {name: state["control"][name] + share * c for name, c in changes.mean.items()},
        }

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        received, control = message["model"], message["control"]
        own = state["control"] if state else self._zeros()
        correction = trainer.on_device({name: control[name] - own[name] for name in own})
        learner = trainer.learner(received)

        def backward(batch: Batch) -> Tensor:
            loss = learner.backward(batch)
            add(learner.gradients, correction)
            return loss

        step_length = trainer.lr * effective_steps(trainer.fit(learner, backward), self.task.train)
        weights = learner.weights()
        change = {name: (received[name] - weights[name]) / step_length - control[name] for name in own}
        reply = {"model": weights, "control_change": change}
        return reply, {"control": {name: own[name] + change[name] for name in own}}

    def _zeros(self) -> Weights:
        parameters = pick(self.task.initial, self.task.names.parameters)
        return {name: torch.zeros_like(tensor) for name, tensor in parameters.items()}
