"""Chooses one class for each moment, so that episodes are neither fleeting nor broken up."""

from itertools import pairwise

import numpy as np

from fedgraph.data.arrays import Floats, Indices


def decode(scores: Floats, shortest: Indices, change_cost: float) -> Indices:
    """The classes of the moments that maximise Σₜ scores[t, cₜ] − `change_cost` × (number of changes).

    Every run of class c lasts at least `shortest[c]` moments, so one class must allow a single moment.
    This is Viterbi's algorithm for a semi-Markov model with minimum durations.
    """
    count, classes = scores.shape
    columns, lead = np.arange(classes), int(shortest.max())
    # Row `lead + t` is about the first t moments. The rows before it rule out a start before the recording.
    sums = np.concatenate([np.zeros((lead + 1, classes)), scores.cumsum(axis=0)])
    best = np.full(lead + count + 1, -np.inf)
    best[lead] = 0
    # For each class, the best total of a path that ends in it, less that class's sum, and its run's start.
    offsets, starts = np.full(classes, -np.inf), np.zeros(classes, np.int64)
    last_runs = np.zeros((count + 1, 2), np.int64)
    for end in range(1, count + 1):
        begins = lead + end - shortest
        fresh = best[begins] - sums[begins, columns] - change_cost
        starts = np.where(fresh > offsets, begins - lead, starts)
        offsets = np.maximum(offsets, fresh)
        totals = offsets + sums[lead + end]
        winner = totals.argmax()
        best[lead + end], last_runs[end] = totals[winner], (winner, starts[winner])

    path, end = np.empty(count, np.int64), count
    while end:
        winner, start = last_runs[end]
        path[start:end], end = winner, start
    return path


def runs(values: np.ndarray) -> list[tuple[int, int]]:
    """The start and end of each run of equal values."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return list(pairwise(edges))
