"""A round's line of `metrics.jsonl`."""

from collections.abc import Sequence
from typing import Any

from fedgraph.config import TrainConfig
from fedgraph.federation.metrics import client_metrics, overall_metrics
from fedgraph.federation.payload import Payload
from fedgraph.training.schedule import learning_rate

Record = dict[str, Any]


def round_record(
    number: int,
    train: TrainConfig,
    picked: Sequence[str],
    *,
    trained: Payload | None = None,
    rejected: dict[str, str] | None = None,
    server: Payload | None = None,
    scores: Payload | None = None,
    traffic: Payload | None = None,
) -> Record:
    """The keys are described in docs/configuration.md.

    Args:
        picked: The clients that were to train. Those missing from `trained` are recorded as absent.
        scores: By client name, or None if the round was not scored.
    """
    trained = trained or {}
    return {
        "round": number,
        "lr": learning_rate(train, number),
        "train": trained,
        "absent": [name for name in picked if name not in trained],
        "rejected": rejected or {},
        "server": server or {},
        "test": None if scores is None else scores_record(scores),
        "bytes": traffic or {},
    }


def scores_record(scores: Payload) -> Record:
    """The `test` entry: figures over all the scored clients, and for each."""
    clients = {name: client_metrics(client_scores) for name, client_scores in scores.items()}
    return overall_metrics(clients) | {"clients": clients}
