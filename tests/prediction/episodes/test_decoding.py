from itertools import product

import numpy as np
import pytest

from fedgraph.prediction.episodes.decoding import decode, runs


@pytest.mark.parametrize("seed", range(6))
def test_the_path_is_the_best_of_all_that_keep_the_durations(seed):
    rng = np.random.default_rng(seed)
    scores, shortest, cost = rng.normal(size=(7, 3)), np.array([3, 2, 1]), rng.uniform(0, 1)

    def total(path):
        parts = runs(path)
        is_allowed = all(end - start >= shortest[path[start]] for start, end in parts)
        return scores[range(7), path].sum() - cost * len(parts) if is_allowed else -np.inf

    best = max(map(np.array, product(range(3), repeat=7)), key=total)
    assert decode(scores, shortest, cost).tolist() == best.tolist()
