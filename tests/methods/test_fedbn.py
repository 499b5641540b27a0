import torch

from fedgraph.federation.payload import named_tensors
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.fedbn import FedBN
from fedgraph.methods.local import Local
from tests.federation.toy import assert_differ, simulate, toy_client, toy_clients, toy_task
from tests.methods.helpers import assert_same_scored_models, exchanges


def test_without_batch_norm_it_is_fedavg_and_says_so(caplog):
    task, clients = toy_task(norm=False), toy_clients(9, 14, 0)
    assert_same_scored_models(simulate(FedBN, clients, task), simulate(FedAvg, clients, task))
    assert "no batch norm" in caplog.text


def test_with_batch_norm_it_is_not_fedavg():
    assert_differ(simulate(FedBN).scored_weights(0), simulate(FedAvg).scored_weights(0))


def test_one_client_is_local():
    assert_same_scored_models(simulate(FedBN, toy_clients(9)), simulate(Local, toy_clients(9)))


def test_no_norm_tensor_is_sent_unless_a_client_is_unseen():
    traffic = [(request.message, response.reply) for request, response in simulate(FedBN).traffic]
    layers = {path[-1].partition(".")[0] for path, _ in named_tensors(traffic)}
    assert "embed" in layers
    assert "whiten" not in layers


def test_an_unseen_client_has_the_mean_affine_and_its_own_statistics():
    unseen = toy_client(2, 0, test_clips=12)
    history = simulate(FedBN, [*toy_clients(8, 24), unseen])
    small, large, weights = (history.scored_weights(client) for client in range(3))

    for name in ("whiten.weight", "whiten.bias"):
        torch.testing.assert_close(weights[name], 0.25 * small[name] + 0.75 * large[name])
    inputs = unseen.load(unseen.test, None).x @ weights["embed.weight"].T + weights["embed.bias"]
    torch.testing.assert_close(weights["whiten.running_mean"], inputs.mean(dim=0))
    asked_for = {name for _, response in exchanges(history, "ask") for name in response.reply["affine"]}
    assert asked_for == {"whiten.weight", "whiten.bias"}
