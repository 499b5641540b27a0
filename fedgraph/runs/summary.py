"""A finished run's result, and the files that hold it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fedgraph.config import RunConfig
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL, Checkpoint
from fedgraph.federation.metrics import overall_metrics
from fedgraph.files import write_text
from fedgraph.privacy.guarantee import privacy_figures, privacy_statement
from fedgraph.runs.class_metrics import class_metrics, defined_mean
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.predictions import Predictions
from fedgraph.runs.setup import Setup
from fedgraph.runs.undertraining import is_undertrained, last_training_loss

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunResult:
    """What `fedgraph.run` returns: the run folder, and the content of its `summary.json`."""

    path: Path
    summary: dict[str, Any]


def write_results(
    folder: RunFolder, config: RunConfig, setup: Setup, checkpoint: Checkpoint, resumed_from_round: int | None
) -> dict[str, Any]:
    """Write `predictions.csv`, then `summary.json`, which marks the run as finished, and return it."""
    if predictions := Predictions.from_scores(checkpoint.scores(), setup.duplicates):
        write_text(folder.predictions_file, predictions.to_csv(setup.classes))
    summary = summarise(config, setup, checkpoint, resumed_from_round)
    write_text(folder.summary_file, json.dumps(summary, indent=2) + "\n")
    return summary


def summarise(
    config: RunConfig, setup: Setup, checkpoint: Checkpoint, resumed_from_round: int | None
) -> dict[str, Any]:
    """The figures of the latest scored round, never of the best."""
    records = [json.loads(line) for line in checkpoint.metrics().splitlines()]
    scorings = [record["test"] for record in records if record["test"]]
    test = scorings[-1] if scorings else overall_metrics({}) | {"clients": {}}
    traffic = [by_client for record in records for by_client in record["bytes"].values()]
    training_loss = last_training_loss(records, setup.clients)
    scores = checkpoint.scores()
    confusions = {name: each["confusion"].numpy() for name, each in scores.items()}
    predictions = Predictions.from_scores(scores, setup.duplicates)
    pooled = sum(confusions.values(), np.zeros((len(setup.classes),) * 2, dtype=int))
    by_class = predictions.by_class() if predictions else class_metrics(pooled)
    # Where duplicates were not looked for, a count of 0 would claim that there are none.
    checked = predictions if setup.duplicates is not None else None

    def macro_f1(client: str) -> float | None:
        return defined_mean(row.f1 for row in class_metrics(confusions[client])) if client in scores else None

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
        "macro_f1": defined_mean(row.f1 for row in by_class),
        "auc": defined_mean(row.auc for row in by_class),
        "loss": test["loss"],
        "calibration_error": predictions and predictions.calibration_error,
        "unknown_share": predictions and predictions.unknown_share,
        "training_loss": training_loss,
        "undertrained": is_undertrained(training_loss, len(setup.classes), config.train.label_smoothing),
        "duplicates_across_split": checked and int(checked.duplicate.sum()),
        "accuracy_without_duplicates": checked and checked.accuracy_without_duplicates,
        "privacy": privacy_figures(config),
        "privacy_statement": privacy_statement(
            config,
            real_sites=setup.real_sites,
            pretrained="initial model" in setup.fingerprints,
            # An unfinished run has stored no model yet.
            general_model=GENERAL_MODEL in checkpoint.models or checkpoint.model_digest is None,
        ),
        "clients": [
            {
                "name": client.name,
                "train_clips": None if setup.counts_withheld else client.train_clips,
                "test_clips": None if setup.counts_withheld else client.test_clips,
                "accuracy": test["clients"].get(client.name, {}).get("accuracy"),
                "balanced_accuracy": test["clients"].get(client.name, {}).get("balanced_accuracy"),
                "macro_f1": macro_f1(client.name),
                "bytes_sent": total_bytes(client.name, "sent"),
                "bytes_received": total_bytes(client.name, "received"),
            }
            for client in setup.clients
        ],
        "by_class": [
            {"name": name, **asdict(row)} for name, row in zip(setup.classes, by_class, strict=True)
        ],
        "model_digest": checkpoint.model_digest,
    }
