"""Iterative federated clustering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from fedgraph.methods import (
    Client,
    Ensemble,
    Method,
    Payload,
    Reply,
    Round,
    Trainer,
    Weights,
    log,
    pick,
    setting,
    single,
)
from fedgraph.methods.clustering import (
    ClusterMeans,
    client_key,
    default_clusters,
    membership_record,
    track_stability,
)


class IFCA(Method):
    """From "An Efficient Framework for Clustered Federated Learning" (Ghosh et al., NeurIPS 2020).

    The server sends all C models. Client i trains the one that fits its clips best, and the server
    averages each model over the clients that chose it:

        kᵢ = argminₖ fᵢ(wₖ),   wₖ ← Σ_{kᵢ=k} nᵢwᵢ / Σ_{kᵢ=k} nᵢ.
    """

    @dataclass
    class Settings:
        #: C. By default half the training clients, and at most 4.
        clusters: int | None = setting(None, at_least=1)

    scored_with = "the cluster model with the lowest loss on its training clips"
    unseen_scored_with = (
        "the cluster model with the lowest loss on its support set, or nothing if it has none"
    )

    @classmethod
    def resolve(cls, settings: Any, rounds: int, training_clients: int) -> Any:
        return replace(settings, clusters=settings.clusters or default_clusters(training_clients))

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        # The models must differ, or every client would choose the first for ever. From a pretrained
        # start they differ in the head alone.
        body = pick(self.task.pretrained or {}, self.task.names.all - self.task.names.head)
        others = [self.task.random_weights(f"cluster {k}") | body for k in range(1, self.settings.clusters)]
        return {"models": [self.task.initial, *others], "membership": {}, "largest": 0, "history": {}}

    def message(self, state: Payload, client: Client) -> Payload:
        return {"models": state["models"]}

    def fault_in(self, reply: Payload) -> str | None:
        cluster, count = reply.get("cluster"), self.settings.clusters
        known = isinstance(cluster, int) and 0 <= cluster < count
        return None if known else f"its 'cluster' is not one of the {count}"

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        count, means, chosen = self.settings.clusters, ClusterMeans(), {}
        for reply in replies:
            chosen[client_key(reply.client)] = reply.payload["cluster"]
            means.add(reply.payload["cluster"], reply)
        membership = state["membership"] | chosen
        clips = [0] * count
        for client in this_round.clients:
            if client_key(client) in membership:
                clips[membership[client_key(client)]] += client.train_clips
        history, stability = track_stability(state["history"], state["membership"], chosen, count)
        this_round.record.update(membership_record(membership, count, this_round.clients, True) | stability)
        if this_round.number == self.task.train.rounds and count > 1 and max(clips) == sum(clips):
            log.warning("All clients chose the same one of ifca's %d models, so it ended as fedavg.", count)
        return {
            "models": means.result(state["models"]),
            "membership": membership,
            "largest": clips.index(max(clips)),
            "history": history,
        }

    def general_model(self, state: Payload) -> Weights | None:
        """The model of the cluster with the most training clips."""
        return state["models"][state["largest"]]

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        cluster = lowest_loss(trainer, message["models"])
        learner = trainer.learner(message["models"][cluster])
        trainer.fit(learner)
        return {"model": learner.weights(), "cluster": cluster}, state

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        models = message["models"]
        return single(models[lowest_loss(trainer, models)]) if len(trainer.labelled) else None


@torch.no_grad()
def lowest_loss(trainer: Trainer, models: Sequence[Weights]) -> int:
    """The first of the models with the lowest loss on the client's labelled clips, in evaluation mode."""
    if len(models) == 1:
        return 0
    candidates = [trainer.learner(model, trained=()) for model in models]
    totals = torch.zeros(len(models), dtype=torch.float64, device=trainer.device)
    for batch in trainer.plain_batches(trainer.labelled):
        means = [trainer.criterion(candidate.logits(batch), batch.y) for candidate in candidates]
        totals += len(batch.y) * torch.stack(means).double()
    losses = totals.tolist()
    trainer.require_finite(sum(losses))
    return losses.index(min(losses))
