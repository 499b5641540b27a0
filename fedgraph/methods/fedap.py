"""Personalised mixtures, weighted by how alike clients' batch norm statistics are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from fedgraph.errors import InputError
from fedgraph.methods import Client, Payload, Reply, Round, Task, Trainer, log, setting, weighted_mean
from fedgraph.methods.fedbn import FedBN

_WARMUP_SHARE = 0.2
_LEAST_DISTANCE = 1e-12


class FedAP(FedBN):
    """From "Personalized Federated Learning with Adaptive Batchnorm for Healthcare"
    (Lu et al., IEEE Transactions on Big Data, 2022).

    After a warm-up of FedBN, each client reports once the mean m and deviation s of the input to each batch
    norm layer l. From then on it keeps its norm layers, and receives Σⱼ Wᵢⱼwⱼ for the rest:

        dᵢⱼ = Σₗ √(‖mᵢₗ − mⱼₗ‖² + ‖sᵢₗ − sⱼₗ‖²),   Wᵢᵢ = λ,   Wᵢⱼ = (1 − λ)·dᵢⱼ⁻¹ / Σ_{k≠i} dᵢₖ⁻¹.

    wⱼ is client j's last upload, or the warm-up's model until it has made one.
    """

    @dataclass
    class Settings:
        #: λ.
        own_weight: float = setting(0.5, between=(0, 1))
        #: By default, a fifth of the rounds.
        warmup_rounds: int | None = setting(None, at_least=0)

    scored_with = "its own mixture of the clients' shared layers, and its own batch norm layers"
    unseen_scored_with = (
        "a mixture of the training clients' shared layers, their mean batch norm scales and shifts, and its "
        "own statistics; the mixture and the statistics come from its unlabelled test clips"
    )

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self._norm_layers = [
            name
            for name, module in task.template.named_modules()
            if isinstance(module, _BatchNorm) and module.track_running_stats
        ]
        if not self._norm_layers:
            raise InputError(
                f"fedap compares clients by their batch norm statistics, and {type(task.template).__name__} "
                "has none. Choose another method or model."
            )

    @classmethod
    def resolve(cls, settings: Any, rounds: int, training_clients: int) -> Any:
        if settings.warmup_rounds is not None:
            return settings
        return replace(settings, warmup_rounds=round(_WARMUP_SHARE * rounds))

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        """`statistics` and `uploads` are by client index. `sources` lists the clients that train."""
        if self.settings.warmup_rounds >= self.task.train.rounds:
            log.warning("The run ends within fedap's warm-up, so it is fedbn. Lower method.warmup_rounds.")
        return super().initial_state(clients) | {
            "sources": _sources(clients),
            "statistics": {},
            "uploads": {},
        }

    def admit(self, state: Payload, clients: Sequence[Client], joining: Sequence[Client]) -> Payload:
        return state | {"sources": _sources(clients)}

    def message(self, state: Payload, client: Client) -> Payload:
        own, statistics = str(client.index), state["statistics"]
        others = [key for key in state["sources"] if key != own and key in statistics]
        shares = {own: 1.0}
        if own in statistics and others:
            own_weight = 0.0 if client.unseen else self.settings.own_weight
            closeness = inverse_distances(statistics[own], [statistics[key] for key in others])
            shares = {own: own_weight, **dict(zip(others, (1 - own_weight) * closeness, strict=True))}
        models = ((state["uploads"].get(key, state["model"]), float(share)) for key, share in shares.items())
        return {"model": weighted_mean(models)}

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        if this_round.number <= self.settings.warmup_rounds:
            return super().aggregate(state, replies, this_round)
        uploads = state["uploads"] | {str(reply.client.index): reply.payload["model"] for reply in replies}
        statistics = state["statistics"] | self._missing_statistics(state, this_round)
        return state | {"uploads": uploads, "statistics": statistics}

    def answer(self, trainer: Trainer, message: Payload, state: Payload) -> Payload:
        if "model" not in message:
            return super().answer(trainer, message, state)
        norm = state["personal"] if state else trainer.with_own_statistics(self.whole_model(message, state))
        return {
            "statistics": [
                torch.cat([norm[f"{layer}.running_mean"], norm[f"{layer}.running_var"].sqrt()])
                for layer in self._norm_layers
            ]
        }

    def _missing_statistics(self, state: Payload, this_round: Round) -> Payload:
        asked = [
            client
            for client in this_round.clients
            if str(client.index) not in state["statistics"] and (client.train_clips or client.test_clips)
        ]
        if not asked:
            return {}
        affine = self.mean_affine(this_round) if any(client.unseen for client in asked) else {}
        replies = this_round.ask(asked, lambda c: {"model": state["model"] | (affine if c.unseen else {})})
        return {str(reply.client.index): reply.payload["statistics"] for reply in replies}


def inverse_distances(own: Sequence[Tensor], others: Sequence[Sequence[Tensor]]) -> np.ndarray:
    """dᵢⱼ⁻¹ / Σₖ dᵢₖ⁻¹ for each of `others`. A client's statistics are m and s joined, for each layer."""
    distances = np.zeros(len(others))
    for layer, mine in enumerate(own):
        theirs = torch.stack([other[layer] for other in others])
        distances += np.linalg.norm((theirs.double() - mine).numpy(), axis=1)
    closeness = 1 / np.maximum(distances, _LEAST_DISTANCE)
    return closeness / closeness.sum()


def _sources(clients: Sequence[Client]) -> list[str]:
    return [str(client.index) for client in clients if not client.unseen]
