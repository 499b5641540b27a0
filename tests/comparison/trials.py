"""Trials from literal predictions."""

import numpy as np

from fedgraph.comparison.trials import Trial
from fedgraph.runs.predictions import Predictions

CLASSES = ["sit", "=wave"]


def trial_of(correct, subjects, clients=None, first_clip=0, by_round=None, labels=None, duplicate=None):
    """Over two classes. By default every clip is of the first, and each subject is a client."""
    count = len(correct)
    labels = np.zeros(count, dtype=int) if labels is None else np.array(labels)
    predictions = Predictions(
        clips=first_clip + np.arange(count),
        sources=np.full(count, ""),
        subjects=np.array(subjects),
        clients=np.array(subjects if clients is None else clients),
        labels=labels,
        logits=np.eye(2)[np.where(correct, labels, 1 - labels)],
        duplicate=np.zeros(count, dtype=bool) if duplicate is None else np.array(duplicate, dtype=bool),
        temperatures=np.ones(count),
        known=np.full(count, None),
    )
    by_round = by_round or {1: float(np.mean(correct))}
    return Trial(CLASSES, predictions, by_round, seconds=2.0, traffic=3e6)
