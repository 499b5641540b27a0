import numpy as np
import pytest
import torch

from fedgraph.errors import InputError
from fedgraph.methods.fedap import FedAP, inverse_distances
from fedgraph.methods.fedbn import FedBN
from fedgraph.methods.local import Local
from fedgraph.training.client import Client
from fedgraph.training.weights import pick
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_clients, toy_task
from tests.methods.helpers import assert_same_global_models, assert_same_scored_models, exchanges, vector


def mixing_row(client, positions, own_weight=0.5):
    """A row of W, read off from one-hot uploads. Clients from the fourth on are unseen."""
    state = {
        "model": {},
        "sources": ["0", "1", "2"],
        "statistics": {str(i): [vector(position)] for i, position in enumerate(positions)},
        "uploads": {str(i): {"w": row} for i, row in enumerate(torch.eye(3, dtype=torch.float64))},
    }
    method = FedAP(FedAP.Settings(own_weight=own_weight), toy_task())
    return method.message(state, Client(client, "", 5 * (client < 3), 5))["model"]["w"]


def test_rows_are_inverse_distances_that_sum_to_one():
    torch.testing.assert_close(mixing_row(0, [0, 1, 3]), vector(0.5, 0.375, 0.125))
    torch.testing.assert_close(mixing_row(1, [2, 2, 2], own_weight=0.2), vector(0.4, 0.2, 0.4))


def test_an_unseen_clients_row_has_no_own_term():
    torch.testing.assert_close(mixing_row(3, [1, 2, 2, 0]), vector(0.5, 0.25, 0.25))


def test_the_distance_is_a_sum_of_each_layers_norm():
    own = [vector(0, 0), vector(0, 0)]
    others = [[vector(3, 4), vector(0, 1)], [vector(0, 0), vector(2, 0)]]
    np.testing.assert_allclose(inverse_distances(own, others), [0.25, 0.75])


def test_an_own_weight_of_one_without_warm_up_is_local():
    assert_same_scored_models(simulate(FedAP, own_weight=1, warmup_rounds=0), simulate(Local))


def test_one_client_is_local():
    assert_same_scored_models(simulate(FedAP, toy_clients(9)), simulate(Local, toy_clients(9)))


def test_two_equal_clients_are_fedbn_whatever_their_distance():
    clients = [toy_client(0, 12), toy_client(1, 12, shift=3)]
    assert_same_scored_models(simulate(FedAP, clients), simulate(FedBN, clients))


def test_equal_distances_and_weights_are_fedbn_on_equal_clients(monkeypatch):
    monkeypatch.setattr("fedgraph.methods.fedap._LEAST_DISTANCE", 1e9)
    clients = toy_clients(12, 12, 12)
    assert_same_scored_models(simulate(FedAP, clients, own_weight=1 / 3), simulate(FedBN, clients))


def test_the_warm_up_is_fedbn_and_what_follows_is_not():
    assert_same_global_models(simulate(FedAP, warmup_rounds=3), simulate(FedBN))
    assert_differ(simulate(FedAP).scored_weights(0), simulate(FedBN).scored_weights(0))


def test_running_statistics_are_reported_once_after_a_fifth_of_the_rounds():
    history = simulate(FedAP, task=toy_task(rounds=10))
    asked = exchanges(history, "ask")
    assert [(request.round_number, request.client) for request, _ in asked] == [(3, 0), (3, 1), (3, 2)]
    request, response = asked[0]
    norm = request.state["personal"]
    mean, deviation = response.reply["statistics"][0].chunk(2)
    assert torch.equal(mean, norm["whiten.running_mean"])
    torch.testing.assert_close(deviation**2, norm["whiten.running_var"])


def test_an_unseen_client_gives_most_weight_to_the_most_similar_client():
    clients = [toy_client(0, 60, seed=1, shift=3), toy_client(1, 60, seed=2, shift=3)]
    history = simulate(FedAP, [*clients, toy_client(2, 0, test_clips=30, seed=2, shift=3)])
    mixed, (far, near) = history.scored_weights(2), history.state["uploads"].values()
    share = float(
        ((mixed["embed.weight"] - far["embed.weight"]) / (near["embed.weight"] - far["embed.weight"])).mean()
    )
    assert 0.6 < share < 1
    assert_same(pick(mixed, far), {name: far[name].lerp(near[name], share) for name in far})


def test_a_model_without_batch_norm_is_refused():
    with pytest.raises(InputError, match="batch norm statistics"):
        simulate(FedAP, task=toy_task(norm=False))
