import numpy as np
import pytest

from fedgraph.runs.class_metrics import ClassMetrics, class_metrics, defined_mean


def test_a_metric_is_none_where_it_is_undefined():
    # Class 1 is never predicted, class 2 never occurs, and class 3 does neither.
    confusion = np.array([[3, 0, 1, 0], [2, 0, 0, 0], [0] * 4, [0] * 4])
    rows = class_metrics(confusion)
    assert rows == [
        ClassMetrics(4, 0.6, 0.75, pytest.approx(2 / 3), None),
        ClassMetrics(2, None, 0.0, 0.0, None),
        ClassMetrics(0, 0.0, None, 0.0, None),
        ClassMetrics(0, None, None, None, None),
    ]
    assert defined_mean(row.f1 for row in rows) == pytest.approx(2 / 9)
    assert defined_mean(row.f1 for row in class_metrics(0 * confusion)) is None


def test_auc_is_the_share_of_pairs_in_the_right_order():
    first = np.array([0.9, 0.4, 0.6, 0.2])
    probabilities = np.stack([first, 1 - first, 0 * first], axis=1)
    confusion = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 0]])
    rows = class_metrics(confusion, np.array([0, 0, 1, 1]), probabilities)
    assert [row.auc for row in rows] == [0.75, 0.75, None]


def test_there_is_no_auc_when_all_clips_are_of_one_class():
    rows = class_metrics(np.array([[2, 0], [0, 0]]), np.array([0, 0]), np.array([[0.9, 0.1], [0.8, 0.2]]))
    assert [row.auc for row in rows] == [None, None]
