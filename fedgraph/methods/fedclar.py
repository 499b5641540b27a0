"""Federated clustering for activity recognition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from fedgraph.errors import InputError
from fedgraph.methods import (
    Client,
    Ensemble,
    FedAvg,
    Payload,
    Reply,
    Round,
    Task,
    Trainer,
    WeightedMean,
    log,
    setting,
    single,
)
from fedgraph.methods.clustering import ClusterMeans, Membership, agglomerate, client_key, membership_record
from fedgraph.methods.common import tensor_names_in, with_fitted_head


class FedCLAR(FedAvg):
    """A reconstruction of "FedCLAR: Federated Clustering for Personalized Sensor-Based Human Activity
    Recognition" (Presotto, Civitarese and Bettini, PerCom 2022), of which we found no code.

    FedAvg runs until round r. Then, once, with uᵢ = wᵢ − w on the head, the two groups with the highest
    cos(u_A, u_B) are merged, repeatedly, while that is at least θ. A group's u is its members' mean.

    Each group of two or more then runs its own FedAvg. Other clients use the general model, which stays
    the mean of all replies. Before it is scored, a client tunes the head of a copy.
    """

    @dataclass
    class Settings:
        #: r.
        cluster_round: int = setting(5, at_least=1)
        #: The submodules that are compared and tuned.
        head: list[str] = field(default_factory=lambda: ["classifier"])
        #: θ.
        threshold: float = 0.5
        #: Merge until this many groups are left, whatever θ is.
        clusters: int | None = setting(None, at_least=1)
        tuning_epochs: int = setting(1, at_least=0)
        tuning_lr: float = setting(0.01, above=0)

    unseen_scored_with = "the general model"

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self._head = tensor_names_in(task, settings.head, "method.head")
        self._compared = sorted(self._head & task.names.parameters)
        if not self._compared:
            raise InputError(
                f"method.head is {settings.head}, which gives fedclar no parameters to compare. "
                "Name some of the model's layers, such as [classifier]."
            )

    @property
    def scored_with(self) -> str:
        tuned = ", with the head tuned on its training clips" if self.settings.tuning_epochs else ""
        return f"its cluster's model, or the general model if it is in no cluster{tuned}"

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        if self.settings.cluster_round >= self.task.train.rounds:
            log.warning("The run ends before fedclar's clusters train. Lower method.cluster_round.")
        return super().initial_state(clients) | {"clustered": False, "membership": {}, "models": []}

    def message(self, state: Payload, client: Client) -> Payload:
        cluster = state["membership"].get(client_key(client))
        return {"model": state["model"] if cluster is None else state["models"][cluster]}

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        due = not state["clustered"] and this_round.number >= self.settings.cluster_round
        general, means, updates = WeightedMean(), ClusterMeans(), {}
        for reply in replies:
            model = reply.payload["model"]
            general.add(model, reply.client.train_clips)
            if client_key(reply.client) in state["membership"]:
                means.add(state["membership"][client_key(reply.client)], reply)
            if due:
                parts = [(model[name].double() - state["model"][name]).flatten() for name in self._compared]
                updates[reply.client] = torch.cat(parts).numpy()
        state = state | {"model": general.result(), "models": means.result(state["models"])}
        if due:
            membership = self._cluster(updates, this_round)
            models = [state["model"]] * len(set(membership.values()))
            state |= {"clustered": True, "membership": membership, "models": models}
        if state["clustered"]:
            count = len(state["models"])
            this_round.record.update(membership_record(state["membership"], count, this_round.clients, due))
        return state

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        epochs, lr = self.settings.tuning_epochs, self.settings.tuning_lr
        if trainer.client.unseen or not epochs:
            return single(message["model"])
        return single(with_fitted_head(trainer, message["model"], self._head, epochs, lr))

    def _cluster(self, updates: dict[Client, np.ndarray], this_round: Round) -> Membership:
        clients, wanted = list(updates), self.settings.clusters
        merge = partial(
            agglomerate, np.stack([*updates.values()]), [client.train_clips for client in clients]
        )
        groups, _ = merge(-1.0, fewest=wanted) if wanted else merge(self.settings.threshold)
        # Merging down to one group gives the cosines from which a user can choose another θ.
        _, cosines = merge(-1.0)
        this_round.record["merge_similarities"] = cosines
        if absent := sum(not client.unseen for client in this_round.clients) - len(clients):
            log.warning("%d of the clients missed fedclar's clustering and keep the general model.", absent)
        clusters = [group for group in groups if len(group) > 1]
        if cosines and not clusters:
            log.warning(
                "fedclar formed no cluster: the best cosine is %.2f. Lower method.threshold, or set "
                "method.clusters.",
                cosines[0],
            )
        return {client_key(clients[at]): cluster for cluster, group in enumerate(clusters) for at in group}
