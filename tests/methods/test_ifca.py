from dataclasses import replace

import pytest

from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.ifca import IFCA, lowest_loss
from fedgraph.training.weights import pick
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task, toy_trainer
from tests.methods.helpers import SWAPPED, assert_same_scored_models, groups_of, two_groups


@pytest.fixture(scope="module")
def group_models():
    """A model for each of the two groups."""
    alone = [toy_client(0, 24, relabel=labels, shift=0.05) for labels in ((0, 1, 2), SWAPPED)]
    return [simulate(FedAvg, [data]).state["model"] for data in alone]


def starting_from(models):
    class Started(IFCA):
        def initial_state(self, clients):
            return super().initial_state(clients) | {"models": models}

    return Started


def test_one_cluster_is_fedavg():
    assert_same_scored_models(simulate(IFCA, clusters=1), simulate(FedAvg))


def test_the_default_is_not_fedavg():
    assert_differ(
        simulate(IFCA, two_groups()).scored_weights(0), simulate(FedAvg, two_groups()).state["model"]
    )


def test_swapped_labels_are_recovered_from_a_good_start(group_models):
    unseen = toy_client(6, 0, support_clips=6, relabel=SWAPPED)
    history = simulate(starting_from(group_models), two_groups(unseen), clusters=2)
    record = history.record["server"]
    assert groups_of(record["membership"]) == [[0, 2, 4], [1, 3, 5]]
    assert (record["ari"], record["churn"], record["cluster_sizes"]) == (1, 0, [3, 3])
    assert_same(history.scored_weights(6), history.state["models"][1])


def test_permuting_the_models_permutes_the_labels(group_models):
    first, second = (
        simulate(starting_from(start), two_groups(), clusters=2)
        for start in (group_models, group_models[::-1])
    )
    flipped = {name: 1 - cluster for name, cluster in first.record["server"]["membership"].items()}
    assert second.record["server"]["membership"] == flipped
    assert_same_scored_models(first, second)


def test_an_unchosen_model_is_unchanged_and_a_collapse_is_logged(group_models, caplog):
    history = simulate(starting_from(group_models), [toy_client(0, 24, relabel=SWAPPED)], clusters=2)
    assert_same(history.state["models"][0], group_models[0])
    assert_same(IFCA(IFCA.Settings(2), toy_task()).general_model(history.state), history.scored_weights(0))
    assert "same one" in caplog.text


def test_a_tie_goes_to_the_lowest_index(group_models):
    assert (
        lowest_loss(
            toy_trainer(toy_task(), two_groups()[0]), [group_models[1], group_models[0], group_models[0]]
        )
        == 1
    )


def test_the_initial_models_differ_but_share_a_pretrained_body(group_models):
    first, second, third = IFCA(IFCA.Settings(3), toy_task()).initial_state([])["models"]
    assert_differ(first, second)
    assert_differ(second, third)
    task = replace(toy_task(), pretrained=group_models[0])
    first, second = IFCA(IFCA.Settings(2), task).initial_state([])["models"]
    assert_differ(first, second)
    assert_same(first | pick(second, task.names.head), second)
