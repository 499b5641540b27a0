import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fedgraph.audit.rates import auc, rates_at


def test_the_auc_counts_ties_as_half():
    members, others = [1, 2, 2, 5], [0, 2, 3]
    assert auc(members, others).value == pytest.approx(roc_auc_score([1] * 4 + [0] * 3, members + others))


def test_few_subjects_told_apart_perfectly_leave_a_wide_interval():
    low, high = auc([3, 4, 5], [1, 2]).interval
    assert (low < 0.5, high) == (True, 1)
    assert auc([1, 2], [3, 4, 5]).interval == pytest.approx((0, 1 - low))


@pytest.mark.parametrize(("shift", "true"), [(0, 0.5), (1.812, 0.9)])
def test_the_interval_holds_the_true_auc(shift, true):
    rng = np.random.default_rng(0)
    intervals = [auc(rng.normal(shift, size=24), rng.normal(size=6)).interval for _ in range(200)]
    assert 0.92 <= np.mean([low <= true <= high for low, high in intervals]) < 1


def test_the_threshold_allows_no_more_false_positives_than_asked():
    hits, false_alarms = rates_at([196.5, 197, 197.5, 300], range(200), 0.01)
    assert (hits.value, false_alarms.value) == (0.5, 0.01)
    assert rates_at([9], range(6), 0.01)[1].interval == pytest.approx((0, 1 - 0.025 ** (1 / 6)))
