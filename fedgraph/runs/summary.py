"""A finished run's result, and its `summary.json`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.metrics import overall_metrics
from fedgraph.runs.setup import Setup
from fedgraph.runs.undertraining import is_undertrained, last_training_loss

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunResult:
    """What `fedgraph.run` returns: the run folder, and the content of its `summary.json`."""

    path: Path
    summary: dict[str, Any]


def summarise(
    config: RunConfig, setup: Setup, checkpoint: Checkpoint, resumed_from_round: int | None
) -> dict[str, Any]:
    """The figures of the latest scored round, never of the best."""
    records = [json.loads(line) for line in checkpoint.metrics().splitlines()]
    scorings = [record["test"] for record in records if record["test"]]
    test = scorings[-1] if scorings else overall_metrics({}) | {"clients": {}}
    traffic = [by_client for record in records for by_client in record["bytes"].values()]
    training_loss = last_training_loss(records, setup.clients)

    def total_bytes(client: str, direction: str) -> int:
        return sum(by_client[client][direction] for by_client in traffic if client in by_client)

    return {
        "format_version": FORMAT_VERSION,
        "method": config.method["name"],
        "dataset": config.data.dataset,
        "synthetic": setup.synthetic,
        "model": config.model.name,
        "backend": setup.backend,
        "fallback_reason": setup.fallback_reason,
        "rounds": checkpoint.round_number,
        "seconds": round(checkpoint.seconds, 3),
        "workers": config.workers,
        "resumed_from_round": resumed_from_round,
        "split": config.data.split,
        "validation": config.data.validation,
        "shared_subjects": setup.shared_subjects,
        "own_classes": config.train.own_classes,
        "scored_with": setup.scored_with,
        "unseen_scored_with": setup.unseen_scored_with,
        "accuracy": test["accuracy"],
        "balanced_accuracy": test["balanced_accuracy"],
        "loss": test["loss"],
        "training_loss": training_loss,
        "undertrained": is_undertrained(training_loss, len(setup.classes), config.train.label_smoothing),
        "clients": [
            {
                "name": client.name,
                "train_clips": client.train_clips,
                "test_clips": client.test_clips,
                "accuracy": test["clients"].get(client.name, {}).get("accuracy"),
                "balanced_accuracy": test["clients"].get(client.name, {}).get("balanced_accuracy"),
                "bytes_sent": total_bytes(client.name, "sent"),
                "bytes_received": total_bytes(client.name, "received"),
            }
            for client in setup.clients
        ],
        "model_digest": checkpoint.model_digest,
    }
