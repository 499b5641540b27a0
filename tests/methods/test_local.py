from fedgraph.federation.payload import named_tensors
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.local import Local
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_clients


def test_another_clients_data_changes_nothing():
    before = simulate(Local, toy_clients(9, 14))
    after = simulate(Local, [toy_client(0, 9), toy_client(1, 30, seed=99)])
    assert_same(before.scored_weights(0), after.scored_weights(0))
    assert_differ(before.scored_weights(1), after.scored_weights(1))


def test_it_is_fedavg_for_one_client_only():
    assert_same(
        simulate(Local, toy_clients(9)).scored_weights(0), simulate(FedAvg, toy_clients(9)).state["model"]
    )
    assert_differ(simulate(Local).scored_weights(0), simulate(FedAvg).state["model"])


def test_no_weights_are_sent():
    training = [
        (request, response) for request, response in simulate(Local).traffic if request.kind == "train"
    ]
    assert len(training) == 9
    assert not list(named_tensors([(request.message, response.reply) for request, response in training]))


def test_an_unseen_client_has_no_score():
    assert list(simulate(Local, toy_clients(9, 0)).record["test"]["clients"]) == ["client-0"]
