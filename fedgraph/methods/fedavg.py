"""Federated averaging, which most other methods extend."""

from collections.abc import Mapping, Sequence

from fedgraph.federation.aggregation import Sum, SumMethod, Term
from fedgraph.federation.ensemble import Ensemble, single
from fedgraph.federation.method import Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.training.client import Client
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import Weights, pick


class FedAvg(SumMethod):
    """From "Communication-Efficient Learning of Deep Networks from Decentralized Data"
    (McMahan et al., AISTATS 2017).

    Client i runs SGD from w and returns wᵢ. With nᵢ its number of clips, the server sets

        w ← Σ nᵢwᵢ / Σ nᵢ

    over the clients that replied, batch norm's running statistics included.
    """

    @property
    def scored_with(self) -> str:
        return "the global model"

    @property
    def unseen_scored_with(self) -> str:
        return "the global model"

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        return {"model": pick(self.task.initial, self.shared)}

    def message(self, state: Payload, client: Client) -> Payload:
        return {"model": state["model"]}

    def contribution_of(self, reply: Reply) -> dict[str, Term]:
        return {"model": Term(reply.payload["model"], reply.client.train_clips)}

    def update_from_sums(self, state: Payload, sums: Mapping[str, Sum], this_round: Round) -> Payload:
        return state | {"model": sums["model"].mean}

    def general_model(self, state: Payload) -> Weights | None:
        return state["model"]

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(message["model"])
        trainer.fit(learner)
        return {"model": learner.weights()}, state

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        return single(message["model"])
