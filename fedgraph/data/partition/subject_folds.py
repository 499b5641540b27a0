"""Dividing subjects into groups, so that each site keeps each of its classes on both sides."""

import random
from collections.abc import Sequence

import numpy as np

from fedgraph.data.arrays import Indices, Mask

_RESTARTS = 4
_SWAPS = 600
# A class that is never trained on is worse than one that is never tested, and both outweigh any imbalance.
_UNTRAINED_COST, _UNTESTED_COST = 1000.0, 100.0


def hold_out_subjects(subjects: Indices, cells: Indices, fewest: int, most: int) -> Mask:
    """The clips of `fewest` subjects, or of up to `most` if that puts more cells on both sides."""
    count = int(subjects.max()) + 1
    subjects_per_cell = np.bincount(np.unique(cells * count + subjects) // count)
    best, best_shared = np.zeros(len(subjects), dtype=bool), -1
    for size in range(fewest, most + 1, max(1, count // 32)):
        test = divide_subjects(subjects, cells, [size, count - size], held_out=1) == 0
        if (shared := len(np.intersect1d(cells[test], cells[~test]))) > best_shared:
            best, best_shared = test, shared
        if shared == (subjects_per_cell > 1).sum():
            break
    return best


def divide_subjects(subjects: Indices, cells: Indices, sizes: Sequence[int], held_out: int) -> Indices:
    """Give each clip the group of its subject. The result depends on no seed.

    Args:
        subjects: Each clip's subject, numbered from 0.
        cells: Each clip's (site, class) pair, numbered from 0.
        sizes: The number of subjects in each group.
        held_out: How many of the groups, from the first, will serve as a test set.
    """
    shares = np.zeros((subjects.max() + 1, cells.max() + 1))
    np.add.at(shares, (subjects, cells), 1)
    shares /= shares.sum(axis=0)
    targets = np.array(sizes)[:held_out, None] / len(shares)

    def cost(totals: np.ndarray) -> float:
        tested = totals[:held_out]
        lost = _UNTRAINED_COST * (tested > 1 - 1e-9).sum() + _UNTESTED_COST * (tested < 1e-9).sum()
        # Rounded, so that ties fall the same way on every machine.
        return round(float(lost + np.square(tested - targets).mean()), 9)

    # Python promises the stream of `random()` across versions; NumPy promises none.
    draw = random.Random(0).random
    best_cost, best = np.inf, np.empty(0, dtype=np.int64)
    for _ in range(_RESTARTS):
        groups = np.repeat(np.arange(len(sizes)), sizes)[np.argsort([draw() for _ in shares])]
        totals = np.stack([shares[groups == group].sum(axis=0) for group in range(len(sizes))])
        current = cost(totals)
        for _ in range(_SWAPS):
            tested = np.flatnonzero(groups < held_out)
            first, second = tested[int(draw() * len(tested))], int(draw() * len(shares))
            if groups[first] == groups[second]:
                continue
            trial = totals.copy()
            trial[groups[first]] += shares[second] - shares[first]
            trial[groups[second]] += shares[first] - shares[second]
            if (after := cost(trial)) <= current:
                totals, current = trial, after
                groups[[first, second]] = groups[[second, first]]
        if current < best_cost:
            best_cost, best = current, groups
    return best[subjects]
