import numpy as np
import pytest

from fedgraph.config import FederationConfig
from fedgraph.errors import InputError
from fedgraph.methods.clustering.agglomeration import agglomerate
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.fedclar import FedCLAR
from fedgraph.training.weights import pick, weighted_mean
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task
from tests.methods.helpers import assert_same_scored_models, groups_of, two_groups, uploads


@pytest.mark.parametrize("settings", [{"threshold": -1}, {"threshold": 1.01}, {"cluster_round": 4}])
def test_without_tuning_one_group_no_group_and_no_clustering_are_fedavg(settings):
    ours = simulate(FedCLAR, two_groups(), **{"cluster_round": 1, "tuning_epochs": 0} | settings)
    assert_same_scored_models(ours, simulate(FedAvg, two_groups()))


def test_each_planted_group_runs_its_own_fedavg_and_the_rest_use_the_general_model():
    clients = two_groups(toy_client(6, 24, relabel=(2, 0, 1)), toy_client(7, 0))
    history = simulate(FedCLAR, clients, toy_task(rounds=6), cluster_round=5, tuning_epochs=0)
    last = uploads(history, 6)

    assert groups_of(history.record["server"]["membership"]) == [[0, 2, 4], [1, 3, 5]]
    assert_same(history.scored_weights(1), weighted_mean((model, 1) for model in last[1:6:2]))
    for outsider in (6, 7):
        assert_same(history.scored_weights(outsider), weighted_mean((model, 1) for model in last))
    assert_differ(history.scored_weights(1), history.scored_weights(7))


def test_clusters_never_change_and_clients_that_missed_them_are_logged(caplog):
    federation = FederationConfig(participation=0.7)
    history = simulate(FedCLAR, two_groups(), toy_task(rounds=5), federation, cluster_round=2, clusters=2)
    before, at, *after = (outcome.record["server"] for outcome in history.outcomes)
    assert before == {}
    assert (at["reclustered"], len(at["merge_similarities"])) == (True, 3)
    assert all(not record["reclustered"] and record["membership"] == at["membership"] for record in after)
    assert "2 of the clients missed" in caplog.text


def test_tuning_moves_only_the_head_of_a_copy():
    tuned, plain = (simulate(FedCLAR, cluster_round=1, tuning_epochs=epochs) for epochs in (1, 0))
    head = pick(tuned.scored_weights(0), toy_task().names.head)
    assert_same(tuned.state["model"], plain.state["model"])
    assert_differ(tuned.scored_weights(0), plain.scored_weights(0))
    assert_same(tuned.scored_weights(0), plain.scored_weights(0) | head)


def test_a_merged_group_is_described_by_its_weighted_mean():
    vectors = np.array([[1.0, 0], [0, 1], [1, 0.2], [0, 0]])
    groups, merges = agglomerate(vectors, [1, 5, 3, 1], threshold=0.1)
    assert groups == [[0, 1, 2], [3]]
    assert merges == pytest.approx([1 / np.hypot(1, 0.2), 0.15 / np.hypot(1, 0.15)])


def test_a_head_without_parameters_is_refused():
    with pytest.raises(InputError, match="no parameters to compare"):
        simulate(FedCLAR, head=["drop"])


def test_with_no_cluster_it_warns_and_still_records_the_cosines(caplog):
    history = simulate(FedCLAR, two_groups(), cluster_round=1, threshold=1.1)
    record = history.outcomes[0].record["server"]
    assert (record["membership"], len(record["merge_similarities"])) == ({}, 5)
    assert f"best cosine is {record['merge_similarities'][0]:.2f}" in caplog.text
