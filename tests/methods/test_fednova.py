import pytest
import torch

from fedgraph.config import TrainConfig
from fedgraph.methods.common.steps import effective_steps
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.fednova import FedNova
from tests.federation.toy import assert_differ, simulate, toy_clients, toy_task
from tests.methods.helpers import POINT, assert_same_global_models, linear, point_task, vector


@pytest.mark.parametrize(
    ("momentum", "nesterov", "expected"),
    [(0.0, True, 10), (0.9, False, 41.381059609), (0.9, True, 47.2429536481)],
)
def test_the_effective_number_of_ten_steps(momentum, nesterov, expected):
    assert effective_steps(10, TrainConfig(momentum=momentum, nesterov=nesterov)) == pytest.approx(expected)


def test_equal_step_counts_are_fedavg_and_unequal_ones_are_not():
    three_steps_each = toy_clients(10, 12, 13)
    assert_same_global_models(simulate(FedNova, three_steps_each), simulate(FedAvg, three_steps_each))
    assert_differ(simulate(FedNova).state["model"], simulate(FedAvg).state["model"])


@pytest.mark.parametrize(("momentum", "nesterov"), [(0.0, False), (0.9, False), (0.9, True)])
def test_constant_gradients_are_weighted_by_clips_whatever_the_step_counts(monkeypatch, momentum, nesterov):
    first, second = vector(1, -2, 3), vector(0.5, 4, -1)
    task = point_task(
        monkeypatch, [linear(first), linear(second)], rounds=1, momentum=momentum, nesterov=nesterov
    )
    tau = 0.2 * effective_steps(2, task.train) + 0.8 * effective_steps(8, task.train)

    model = simulate(FedNova, toy_clients(8, 32), task).state["model"]

    step = task.train.lr * tau * (0.2 * first + 0.8 * second)
    torch.testing.assert_close(model[POINT], task.initial[POINT] - step)


def test_statistics_take_the_plain_weights_even_with_very_unequal_step_counts():
    clients, task = toy_clients(4, 4, 200), toy_task(rounds=1)
    ours, fedavg = (simulate(method, clients, task).state["model"] for method in (FedNova, FedAvg))
    for name in task.names.all - task.names.parameters:
        assert torch.equal(ours[name], fedavg[name])
