import pytest

from fedgraph.config import TrainConfig
from fedgraph.training.schedule import learning_rate


def test_the_papers_warm_up_and_steps():
    train = TrainConfig(rounds=200, lr=0.1, warmup_rounds=5, schedule="step", milestones=[60, 90, 120])
    rates = [learning_rate(train, number) for number in (1, 5, 60, 61, 91, 200)]
    assert rates == pytest.approx([0.02, 0.1, 0.1, 0.01, 0.001, 0.0001])


def test_the_cosine_never_reaches_zero_and_ignores_added_rounds():
    train = TrainConfig(rounds=9, lr=1.0, warmup_rounds=1, schedule="cosine", decay_end=5)
    rates = [learning_rate(train, number) for number in range(1, 8)]
    assert rates == pytest.approx([1, 1, 0.8536, 0.5, 0.1464, 0.1464, 0.1464], abs=1e-4)
