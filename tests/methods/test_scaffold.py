import pytest
import torch

from fedgraph.config import FederationConfig
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.scaffold import SCAFFOLD
from fedgraph.training.weights import weighted_mean
from tests.federation.toy import assert_differ, assert_same, simulate, toy_clients, toy_task
from tests.methods.helpers import POINT, assert_same_global_models, linear, point_task, quadratic, vector


def test_round_one_is_fedavg_and_round_two_is_not():
    ours, fedavg = simulate(SCAFFOLD).outcomes, simulate(FedAvg).outcomes
    assert_same(ours[0].state["model"], fedavg[0].state["model"])
    assert_differ(ours[1].state["model"], fedavg[1].state["model"])


def test_one_client_is_fedavg():
    assert_same_global_models(simulate(SCAFFOLD, toy_clients(14)), simulate(FedAvg, toy_clients(14)))


def test_the_servers_variate_is_the_mean_of_all_clients_under_sampling_and_drop_outs():
    sizes, task = (6, 9, 14, 20), toy_task(rounds=6)
    history = simulate(SCAFFOLD, toy_clients(*sizes), task, FederationConfig(participation=0.5, dropout=0.3))
    zeros = {name: 0 * tensor for name, tensor in history.state["control"].items()}
    own = [history.client_state(client).get("control", zeros) for client in range(4)]
    assert_same(history.state["control"], weighted_mean(zip(own, sizes, strict=True)))
    assert_differ(history.state["control"], zeros)
    assert zeros.keys() == task.names.parameters


@pytest.mark.parametrize(("momentum", "nesterov"), [(0.0, False), (0.9, False), (0.9, True)])
def test_a_constant_gradient_becomes_the_clients_variate(monkeypatch, momentum, nesterov):
    gradients = [vector(1, -2, 3), vector(0.5, 4, -1)]
    losses = [linear(gradient) for gradient in gradients]
    task = point_task(monkeypatch, losses, momentum=momentum, nesterov=nesterov, warmup_rounds=2)
    history = simulate(SCAFFOLD, toy_clients(8, 28), task)
    for client, gradient in enumerate(gradients):
        torch.testing.assert_close(history.client_state(client)["control"][POINT], gradient)


def test_it_reaches_the_optimum_of_unequal_quadratics_and_fedavg_does_not(monkeypatch):
    centres = [vector(1, 0, 2), vector(-3, 1, 0)]
    task = point_task(monkeypatch, [quadratic(centres[0], 1), quadratic(centres[1], 4)], rounds=40, lr=0.1)
    optimum = (12 * 1 * centres[0] + 20 * 4 * centres[1]) / (12 * 1 + 20 * 4)

    def error(method):
        history = simulate(method, toy_clients(12, 20), task, FederationConfig(score_every=100))
        return (history.state["model"][POINT] - optimum).abs().max()

    assert error(SCAFFOLD) < 1e-6
    assert error(FedAvg) > 0.05


def test_very_unequal_clients_with_momentum_keep_learning():
    history = simulate(SCAFFOLD, toy_clients(4, 12, 120), toy_task(rounds=10, momentum=0.9))
    assert history.record["test"]["accuracy"]["mean"] > 0.8


def test_the_server_rate_scales_the_parameters_step_and_leaves_statistics_alone():
    task = toy_task(rounds=1)
    ours, fedavg = simulate(SCAFFOLD, task=task, server_lr=30).state, simulate(FedAvg, task=task).state
    start, mean = task.initial, fedavg["model"]
    far = {name: start[name] + 30 * (mean[name] - start[name]) for name in task.names.parameters}
    assert_same(ours["model"], mean | far)
