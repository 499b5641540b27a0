"""The CF-STGAT method, and the models that its clients are scored with."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from fedgraph.errors import InputError
from fedgraph.methods import Client, Ensemble, Payload, Reply, Round, Task, Trainer, log, single
from fedgraph.methods.cf_stgat.cluster_state import ClusterState
from fedgraph.methods.cf_stgat.descriptors import describe
from fedgraph.methods.cf_stgat.server import Aggregation, first_state, model_for
from fedgraph.methods.cf_stgat.settings import CFSTGATSettings
from fedgraph.methods.clustering import default_clusters
from fedgraph.methods.common import PartlyPersonal, with_fitted_head

_UNSEEN_MODELS = {
    "reference": "the reference model",
    "ensemble": "the mean of the cluster models' probabilities",
    "nearest": "the model of the cluster that is nearest after an epoch on its support set",
}


class CFSTGAT(PartlyPersonal):
    """From "Clustered Federated Spatio-Temporal Graph Attention Networks for Skeleton-Based Action
    Recognition".

    Clients train as in FedAvg, from their cluster's model. Every I_c rounds the server clusters them on
    descriptors of their attention parameters. With Nₖ the size of cluster k, w̄ₖ its mean model, aₖ its mean
    descriptor and a_G the mean of all descriptors, each round ends with

        sₖ = cos(aₖ, a_G),   αₖ = Nₖsₖ / Σ Nⱼsⱼ,   w_G = Σ αₖw̄ₖ,   wₖ ← (1 − γ)w̄ₖ + γw_G.

    w_G is the reference model, which a client outside every cluster receives.
    """

    @dataclass
    class Settings(CFSTGATSettings):
        pass

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        if not task.template.attention_heads(task.initial):
            raise InputError(
                f"cf-stgat clusters on attention parameters, and {type(task.template).__name__} declares "
                "none. Define its `attention_heads`, or choose another method."
            )

    @classmethod
    def resolve(cls, settings: Any, rounds: int, training_clients: int) -> Any:
        clusters = settings.clusters or default_clusters(training_clients)
        return replace(settings, clusters=clusters, first_round=settings.first_round or settings.interval)

    @property
    def scored_with(self) -> str:
        model = "the global model"
        if self.settings.clustering:
            model = "its cluster's model, or the reference model while it has no cluster"
        return model + (", with its own head" if self.personal else "")

    @property
    def unseen_scored_with(self) -> str:
        model = _UNSEEN_MODELS[self.settings.unseen]
        if self.personal:
            return f"{model}, with heads fitted on its support set, or nothing if it has none"
        return model + (
            ", or the reference model if it has none" if self.settings.unseen == "nearest" else ""
        )

    @property
    def personal(self) -> frozenset[str]:
        return self.task.names.head if self.settings.personal_heads else frozenset()

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        if self.settings.clustering and self.settings.first_round > self.task.train.rounds:
            log.warning("The run ends before cf-stgat first clusters. Lower method.interval.")
        return first_state(super().initial_state(clients)["model"])

    def message(self, state: Payload, client: Client) -> Payload:
        return {"model": model_for(state, client)}

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        return Aggregation(self.settings, self.task, state, this_round).next_state(replies)

    def scoring_messages(self, state: Payload, this_round: Round) -> Callable[[Client], Payload]:
        clusters = ClusterState(**state["roster"])
        unseen = [client for client in this_round.clients if client.unseen and client.test_clips]
        messages: dict[Client, Payload] = {}
        if clusters.clustered_in and self.settings.unseen == "ensemble":
            models = [state["models"][k] for k in clusters.occupied]
            messages = {client: {"models": models} for client in unseen}
        if clusters.clustered_in and self.settings.unseen == "nearest" and unseen:
            for reply in this_round.ask(unseen, lambda client: self.message(state, client)):
                if reply.payload:
                    cluster = clusters.nearest_cluster(
                        reply.payload["descriptor"].numpy(), self.settings.zscore
                    )
                    messages[reply.client] = {"model": state["models"][cluster]}
                    this_round.record.setdefault("unseen_membership", {})[reply.client.name] = cluster
        return lambda client: messages.get(client) or self.message(state, client)

    def answer(self, trainer: Trainer, message: Payload, state: Payload) -> Payload:
        """An unseen client's descriptor after one epoch on its support set, if it has one."""
        learner = trainer.learner(self.whole_model(message, state))
        if not trainer.fit(learner, batches=trainer.batches(epochs=1)):
            return {}
        descriptor = describe(
            self.settings.descriptor, self.task.template, learner.weights(), message["model"]
        )
        return {"descriptor": torch.from_numpy(descriptor)}

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        received = message.get("models") or [message["model"]]
        members = [self.whole_model({"model": model}, state) for model in received]
        if self.personal and not state:
            if len(trainer.labelled) == 0:
                return None
            epochs, lr = self.settings.support_epochs, self.task.train.lr
            members = [with_fitted_head(trainer, member, self.personal, epochs, lr) for member in members]
        if len(members) == 1:
            return single(members[0])
        return Ensemble(members=members, shares=[1 / len(members)] * len(members), averaged="probabilities")
