"""From clients' confusion matrices to the figures that a run reports."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from torch import Tensor

from fedgraph.federation.payload import Payload

#: Stands for a client where scores are known only as a secure sum. No site can have this name.
ALL_SITES = "(all sites)"


def client_metrics(scores: Payload) -> dict[str, Any]:
    """Accuracy, mean recall over the classes present, and loss. Confusion rows are true classes."""
    confusion: Tensor = scores["confusion"]
    correct, clips = confusion.diagonal().double(), confusion.sum(dim=1)
    return {
        "accuracy": float(correct.sum() / clips.sum()),
        "balanced_accuracy": float((correct / clips)[clips > 0].mean()),
        "loss": scores["loss"],
        "clips": int(clips.sum()),
    }


def overall_metrics(clients: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Means over the scored clients: plain, except `weighted` and `loss`, which are per clip."""
    if not clients:
        return {
            "accuracy": dict.fromkeys(("mean", "weighted", "worst")),
            "balanced_accuracy": None,
            "loss": None,
        }

    def column(key: str) -> list[float]:
        return [row[key] for row in clients.values()]

    accuracies, clips = column("accuracy"), column("clips")
    summed = ALL_SITES in clients
    return {
        "accuracy": {
            "mean": None if summed else fmean(accuracies),
            "weighted": fmean(accuracies, clips),
            "worst": None if summed else min(accuracies),
        },
        "balanced_accuracy": None if summed else fmean(column("balanced_accuracy")),
        "loss": fmean(column("loss"), clips),
    }
