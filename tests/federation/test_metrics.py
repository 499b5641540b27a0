import pytest
import torch

from fedgraph.federation.metrics import client_metrics, overall_metrics


def test_always_guessing_the_commonest_class_has_a_low_balanced_accuracy():
    confusion = torch.tensor([[9, 0, 0], [1, 0, 0], [0, 0, 0]])
    metrics = client_metrics({"confusion": confusion, "loss": 1.0})
    assert (metrics["accuracy"], metrics["balanced_accuracy"]) == pytest.approx((0.9, 0.5))


def test_with_nobody_scored_there_is_no_figure():
    assert overall_metrics({})["accuracy"] == {"mean": None, "weighted": None, "worst": None}
