import pytest
import torch

from fedgraph.errors import InputError
from fedgraph.methods import FedAvg, Sum, pick
from fedgraph.methods.fedopt import FedAdam, FedAvgM, FedYogi
from tests.federation.toy import assert_differ, assert_same, simulate, toy_clients, toy_task
from tests.methods.helpers import POINT, assert_same_global_models, linear, point_task, vector

all_three = pytest.mark.parametrize("method", [FedAvgM, FedAdam, FedYogi])
GRADIENT = vector(1, -2, 0)


def distance_moved(monkeypatch, method, rounds, **settings):
    """How far the model goes when every round's change is Δ = −0.1·GRADIENT."""
    task = point_task(monkeypatch, [linear(GRADIENT)], rounds=rounds, lr=0.1)
    return simulate(method, toy_clients(4), task, **settings).state["model"][POINT] - task.initial[POINT]


def test_fedavgm_without_momentum_is_fedavg():
    assert_same_global_models(simulate(FedAvgM, momentum=0), simulate(FedAvg))


def test_fedavgm_is_fedavg_in_round_one_only():
    ours, fedavg = simulate(FedAvgM).outcomes, simulate(FedAvg).outcomes
    assert_same(ours[0].state["model"], fedavg[0].state["model"])
    assert_differ(ours[1].state["model"], fedavg[1].state["model"])


def test_fedavgm_sums_a_constant_change_geometrically(monkeypatch):
    moved = distance_moved(monkeypatch, FedAvgM, 3, momentum=0.5, server_lr=2)
    torch.testing.assert_close(moved, 2 * (1 + 1.5 + 1.75) * -0.1 * GRADIENT)


def test_fedadam_on_a_constant_change_has_its_closed_form(monkeypatch):
    change, tau = -0.1 * GRADIENT, 0.001
    steps = [
        (1 - 0.9**t) * change / ((0.99**t * tau**2 + (1 - 0.99**t) * change**2).sqrt() + tau)
        for t in (1, 2, 3)
    ]
    torch.testing.assert_close(distance_moved(monkeypatch, FedAdam, 3), 0.01 * sum(steps))


def test_fedyogi_on_a_constant_change_has_its_closed_form(monkeypatch):
    # τ² lies between the two nonzero Δ², so one second moment falls and the other rises.
    change, tau, sign = -0.1 * GRADIENT, 0.15, vector(-1, 1, 0)
    steps = [(1 - 0.9**t) * change / ((tau**2 + sign * t * 0.01 * change**2).sqrt() + tau) for t in (1, 2, 3)]
    moved = distance_moved(monkeypatch, FedYogi, 3, tau=tau, server_lr=1)
    torch.testing.assert_close(moved, sum(steps), rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", [FedAdam, FedYogi])
def test_a_huge_tau_without_momentum_is_fedavg(method):
    settings = {"momentum": 0, "tau": 1e9, "server_lr": 2e9, "beta2": 1 - 1e-15}
    assert_same_global_models(simulate(method, **settings), simulate(FedAvg))


@all_three
def test_running_statistics_stay_out_of_the_optimiser(method):
    task = toy_task()
    server = method(method.Settings(server_lr=50), task)
    state, variance = server.initial_state([]), "whiten.running_var"
    for _ in range(3):
        mean = {name: each / 2 if each.ndim else each + 1 for name, each in state["model"].items()}
        state = server.update_from_sums(state, {"model": Sum(mean, 1)}, None)
        statistics = pick(mean, task.names.all - task.names.parameters)
        assert_same(pick(state["model"], statistics), statistics)
        assert_differ(state["model"], mean)
    assert state["model"][variance].unique().tolist() == [1 / 8]
    assert state["moments"].keys() == task.names.parameters


@all_three
def test_the_moments_are_never_sent(method):
    assert simulate(method).record["bytes"] == simulate(FedAvg).record["bytes"]


@all_three
def test_a_momentum_of_one_is_refused(method):
    with pytest.raises(InputError, match=r"momentum.*below 1"):
        simulate(method, momentum=1)
