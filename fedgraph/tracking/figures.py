"""All that a tracker is told. It is chosen by name, so that no subject id and no path can be among it."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.config.fields import flatten
from fedgraph.federation.record import Record

# Any other text may be a path, or the name of a client that is a person.
_TEXT_KEYS = (
    "method.name",
    "model.name",
    "model.size",
    "data.dataset",
    "data.clients_by",
    "data.split",
    "preprocess.normalise",
    "preprocess.sampling",
    "preprocess.stream",
    "train.optimizer",
    "train.schedule",
    "privacy.unit",
    "precision",
)


def shared_settings(config: RunConfig) -> dict[str, Any]:
    """The settings that are numbers, switches or one of `_TEXT_KEYS`."""
    settings = flatten(asdict(config))
    return {
        key: value for key, value in settings.items() if key in _TEXT_KEYS or isinstance(value, int | float)
    }


def round_figures(record: Record, config: RunConfig) -> dict[str, float]:
    """From a line of `metrics.jsonl`. What a private run withholds is not in that line."""
    losses = [entry["loss"] for entry in record["train"].values() if "loss" in entry]
    traffic = [counts for by_client in record["bytes"].values() for counts in by_client.values()]
    figures = {
        "train/lr": record["lr"],
        "train/loss": fmean(losses) if losses else None,
        "clients/trained": len(record["train"]),
        "clients/absent": len(record["absent"]),
        **{f"bytes/{way}": sum(counts[way] for counts in traffic) for way in ("sent", "received")},
    }
    if test := record["test"]:
        figures |= {f"test/accuracy_{kind}": value for kind, value in test["accuracy"].items()}
        figures |= {f"test/{key}": test[key] for key in ("balanced_accuracy", "loss")}
        # Other kinds of client may be named after a subject. A secure sum has no mean and no single site.
        if config.data.clients_by in ("site", "theme") and test["accuracy"]["mean"] is not None:
            figures |= {f"client_accuracy/{name}": row["accuracy"] for name, row in test["clients"].items()}
    return {name: value for name, value in figures.items() if value is not None}
