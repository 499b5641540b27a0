"""Tells from the training loss whether a run ended before its models fitted their own clips."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fedgraph.training.client import Client

# On the scale from a perfect fit (0) to guessing (1). docs/evidence.md gives the values of known runs.
_LARGEST_REMAINDER = 0.4


def remaining_loss(loss: float, classes: int, smoothing: float) -> float:
    """Where a loss lies between the lowest that label smoothing allows (0) and that of guessing (1)."""
    other = smoothing / classes
    own = 1 - smoothing + other
    lowest = -own * math.log(own) - ((classes - 1) * other * math.log(other) if other else 0)
    room = math.log(classes) - lowest
    return (loss - lowest) / room if room > 1e-9 else 0.0


def last_training_loss(records: Sequence[Mapping[str, Any]], clients: Sequence[Client]) -> float | None:
    """The mean over the clips of the last round in which any client reported a loss."""
    # Pooled training reports under the first client, which may hold no clips of its own.
    clips = {client.name: max(client.train_clips, 1) for client in clients}
    for record in reversed(records):
        losses = {name: entry["loss"] for name, entry in record["train"].items() if "loss" in entry}
        if losses:
            return sum(clips[name] * loss for name, loss in losses.items()) / sum(
                map(clips.__getitem__, losses)
            )
    return None


def is_undertrained(loss: float | None, classes: int, smoothing: float) -> bool:
    return loss is not None and remaining_loss(loss, classes, smoothing) > _LARGEST_REMAINDER
