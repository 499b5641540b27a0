from dataclasses import replace

import numpy as np
import pytest

from fedgraph.config import FederationConfig
from fedgraph.errors import InputError
from fedgraph.federation.payload import named_tensors
from fedgraph.methods.cf_stgat import CFSTGAT
from fedgraph.methods.cf_stgat.descriptors import DESCRIPTORS, describe
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.fedper import FedPer
from fedgraph.methods.local import Local
from fedgraph.training.weights import pick, weighted_mean
from tests.federation.toy import (
    ToyModel,
    assert_differ,
    assert_same,
    simulate,
    toy_client,
    toy_clients,
    toy_task,
)
from tests.methods.helpers import (
    POINT,
    SWAPPED,
    assert_same_scored_models,
    exchanges,
    groups_of,
    linear,
    parameters_of,
    point_task,
    two_groups,
    uploads,
    vector,
)

UNEQUAL = toy_clients(9, 14, 20, 6, 11)
PLANTED = [[0, 2, 4], [1, 3, 5]]
#: Two clusters, made once, at the end of round 1.
FROZEN = {"clusters": 2, "first_round": 1, "interval": 100, "descriptor": "flat"}


def records(history):
    return [outcome.record["server"] for outcome in history.outcomes]


def rejecting(absent):
    """Have the training replies of `absent[round]` rejected."""

    def tamper(request, response):
        rejected = request.kind == "train" and request.client in absent.get(request.round_number, ())
        return replace(response, reply={}) if rejected else response

    return tamper


@pytest.mark.parametrize(
    "settings",
    [
        {"clusters": 1, "interval": 1, "gamma": 0.7},
        {"interval": 4},
        {"interval": 1, "clustering": False},
        {"interval": 1, "gamma": 1, "similarity": "none", "size": "clips"},
    ],
)
def test_settings_that_are_fedavg(settings):
    assert_same_scored_models(simulate(CFSTGAT, UNEQUAL, **settings), simulate(FedAvg, UNEQUAL))


def test_the_default_is_fedavg_until_it_clusters_at_the_end_of_every_fifth_round():
    task = toy_task(rounds=10)
    ours, fedavg = simulate(CFSTGAT, UNEQUAL, task), simulate(FedAvg, UNEQUAL, task)
    assert_same(ours.outcomes[3].state["model"], fedavg.outcomes[3].state["model"])
    assert_differ(ours.scored_weights(0), fedavg.scored_weights(0))
    assert [number for number, record in enumerate(records(ours), 1) if record["reclustered"]] == [5, 10]
    assert [len(record["alpha"]) for record in records(ours)] == [1] * 4 + [3] * 6
    for record in records(ours):
        assert list(record["membership"]) == [f"client-{i}" for i in range(5)]
        assert (record["gamma"], sum(record["alpha"])) == (0.2, pytest.approx(1))


@pytest.mark.parametrize("no_fusion", [{"gamma": 0}, {"fusion": False}])
def test_without_fusion_frozen_clusters_are_separate_fedavgs(no_fusion):
    ours = simulate(CFSTGAT, two_groups(), **FROZEN | no_fusion)
    odd_only = simulate(FedAvg, two_groups(), tamper=rejecting(dict.fromkeys((1, 2, 3), PLANTED[0])))
    assert_same(ours.scored_weights(1), odd_only.state["model"])


def test_a_cluster_each_without_fusion_is_local():
    assert_same_scored_models(
        simulate(CFSTGAT, UNEQUAL, clusters=5, gamma=0, interval=1), simulate(Local, UNEQUAL)
    )


def test_a_round_follows_the_papers_equations():
    task = toy_task(rounds=1)
    history = simulate(CFSTGAT, UNEQUAL, task, clusters=2, interval=1, gamma=0.3)
    record, models = history.record["server"], uploads(history, 1)
    groups = groups_of(record["membership"])
    rows = np.stack([describe("moments", task.template, model, task.initial) for model in models])

    centroids, prototype = np.stack([rows[group].mean(axis=0) for group in groups]), rows.mean(axis=0)
    cosines = centroids @ prototype / np.linalg.norm(centroids, axis=1) / np.linalg.norm(prototype)
    alphas = cosines * list(map(len, groups)) / (cosines @ list(map(len, groups)))
    means = [weighted_mean((models[i], UNEQUAL[i].client.train_clips) for i in group) for group in groups]
    floats = [name for name, tensor in task.initial.items() if tensor.is_floating_point()]
    reference = {name: alphas[0] * means[0][name] + alphas[1] * means[1][name] for name in floats}

    assert record["similarity"] == pytest.approx(cosines, abs=1e-12)
    assert record["alpha"] == pytest.approx(alphas, abs=1e-12)
    assert_same(pick(history.state["model"], floats), reference)
    for group, mean in zip(groups, means, strict=True):
        fused = {name: 0.7 * mean[name] + 0.3 * reference[name] for name in floats}
        assert_same(pick(history.scored_weights(group[0]), floats), fused)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
@pytest.mark.parametrize("matching", ["members", "centroids"])
def test_planted_groups_are_recovered_and_stay(descriptor, matching):
    # The toy model has only four moments, which the sampling noise of a few clips would hide.
    clients = [toy_client(i, 3000, relabel=SWAPPED if i % 2 else (0, 1, 2), shift=0) for i in range(6)]
    task = toy_task(batch_size=3000, local_epochs=3)
    history = simulate(
        CFSTGAT, clients, task, clusters=2, interval=1, descriptor=descriptor, matching=matching
    )
    record = history.record["server"]
    assert groups_of(record["membership"]) == PLANTED
    assert (record["ari"], record["churn"], record["transition"]) == (1, 0, [[3, 0], [0, 3]])
    assert record["stability"]["ari"] == {"mean": 1, "std": 0}


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_only_the_updates_direction_finds_groups_whose_clip_counts_differ(monkeypatch, descriptor):
    monkeypatch.setattr(ToyModel, "attention_heads", lambda self, state: {POINT: state[POINT][None]})
    task = point_task(monkeypatch, [linear(vector(1, 2, 4)), linear(vector(2, 1, 4))] * 3, rounds=1)
    clients = toy_clients(4, 4, 8, 8, 80, 80)
    history = simulate(CFSTGAT, clients, task, **FROZEN | {"descriptor": descriptor})
    expected = PLANTED if descriptor == "update-direction" else [[0, 1, 2, 3], [4, 5]]
    assert groups_of(history.record["server"]["membership"]) == expected


def test_adaptive_gamma_follows_the_disagreement():
    task = toy_task(rounds=2)
    history = simulate(CFSTGAT, two_groups(), task, **FROZEN, adaptive=True, gamma=0.3)

    def disagreement(number, reference):
        means = [weighted_mean((uploads(history, number)[i], 1) for i in group) for group in PLANTED]
        gaps = [
            sum((m[name] - x).square().sum() for name, x in parameters_of(reference, task).items())
            for m in means
        ]
        return np.dot(records(history)[number - 1]["alpha"], np.sqrt(gaps))

    ratio = disagreement(2, history.outcomes[0].state["model"]) / disagreement(1, task.initial)
    assert [record["gamma"] for record in records(history)] == pytest.approx([0.3, 0.3 * ratio])


def test_between_clusterings_the_weights_can_be_reused_or_fusion_skipped():
    afresh, reused, skipped = (
        records(simulate(CFSTGAT, UNEQUAL, **FROZEN, between=between))
        for between in ("recompute", "reuse", "skip")
    )
    assert afresh[2]["alpha"] != pytest.approx(afresh[0]["alpha"], abs=1e-9)
    assert reused[2]["alpha"] == pytest.approx(reused[0]["alpha"], abs=1e-12)
    assert [record["gamma"] for record in skipped] == [0.2, 0, 0]


def test_in_pca_space_some_cosine_is_not_positive():
    settings = {"clusters": 2, "interval": 1, "similarity": "pca"}
    assert sorted(simulate(CFSTGAT, UNEQUAL, **settings).record["server"]["alpha"]) == [0, 1]
    shifted = simulate(CFSTGAT, UNEQUAL, **settings | {"clusters": 3}, negative="shift").record["server"]
    assert 0 < min(shifted["similarity"]) <= 0.5


@pytest.mark.parametrize("between", ["recompute", "reuse"])
def test_a_cluster_without_a_reply_has_no_weight_and_keeps_its_model_as_its_mean(between):
    tamper = rejecting({2: PLANTED[1]})
    history = simulate(CFSTGAT, two_groups(), toy_task(rounds=2), tamper=tamper, **FROZEN, between=between)
    kept = history.outcomes[0].state["models"][1]
    assert history.record["server"]["alpha"] == [1, 0]
    assert_same(history.state["models"][1], weighted_mean([(kept, 0.8), (history.state["model"], 0.2)]))


def test_a_newcomer_receives_the_reference_model_and_joins_the_nearest_cluster():
    history = simulate(CFSTGAT, two_groups(), toy_task(rounds=2), tamper=rejecting({1: [4, 5]}), **FROZEN)
    assert groups_of(records(history)[0]["membership"]) == [[0, 2], [1, 3]]
    assert_same(exchanges(history, "train", 2)[5][0].message["model"], history.outcomes[0].state["model"])
    assert groups_of(records(history)[1]["membership"]) == PLANTED


@pytest.mark.parametrize(("absent", "compared"), [("keep", 4), ("last-known", 6)])
def test_clients_that_miss_a_clustering_stay_in_a_cluster(absent, compared):
    settings = FROZEN | {"interval": 1, "absent": absent}
    history = simulate(CFSTGAT, two_groups(), toy_task(rounds=2), tamper=rejecting({2: [0, 1]}), **settings)
    assert groups_of(history.record["server"]["membership"]) == PLANTED
    assert np.sum(history.record["server"]["transition"]) == compared


def test_a_clustering_that_gets_no_reply_happens_in_the_next_round():
    history = simulate(CFSTGAT, task=toy_task(rounds=6), tamper=rejecting({3: range(3)}), interval=3)
    assert [n for n, record in enumerate(records(history), 1) if record.get("reclustered")] == [4, 6]


def test_the_three_models_for_unseen_clients():
    clients = two_groups(toy_client(6, 0, support_clips=24, relabel=SWAPPED, shift=0.05), toy_client(7, 0))
    reference, ensemble, nearest = (
        simulate(CFSTGAT, clients, **FROZEN, unseen=unseen) for unseen in ("reference", "ensemble", "nearest")
    )
    state = reference.state

    assert_same(reference.scored_weights(6), state["model"])
    assert (ensemble.models[6]["shares"], ensemble.models[6]["averaged"]) == ([0.5, 0.5], "probabilities")
    for member, model in zip(ensemble.models[6]["members"], state["models"], strict=True):
        assert_same(member, model)
    assert nearest.record["server"]["unseen_membership"] == {"client-6": 1}
    assert_same(nearest.scored_weights(6), state["models"][1])
    assert_same(nearest.scored_weights(7), state["model"])


def test_personal_heads_stay_on_clients_that_share_their_clusters_body():
    history = simulate(CFSTGAT, two_groups(), **FROZEN, personal_heads=True)
    traffic = [(request.message, response.reply) for request, response in history.traffic]
    assert not any(path[-1].startswith("classifier") for path, _ in named_tensors(traffic))
    first, second = history.scored_weights(0), history.scored_weights(2)
    assert_differ(first, second)
    assert_same(first | pick(second, toy_task().names.head), second)


def test_personal_heads_in_one_cluster_are_fedper_for_unseen_clients_too():
    clients = [*toy_clients(9, 14, 0), toy_client(3, 0, support_clips=6)]
    ours = simulate(CFSTGAT, clients, clusters=1, interval=1, personal_heads=True)
    assert_same_scored_models(ours, simulate(FedPer, clients))


@pytest.mark.parametrize(
    "settings",
    [
        {"zscore": "client", "matching": "centroids", "unseen": "nearest"},
        {"absent": "last-known", "similarity": "pca", "adaptive": True},
        {"between": "reuse", "similarity": "pca", "unseen": "ensemble", "personal_heads": True},
        {"descriptor": "update-flat", "variance": 1, "size": "clips", "clusters": 20},
    ],
)
def test_the_weights_stay_convex_under_sampling_and_drop_outs(settings):
    clients = two_groups(toy_client(6, 0, support_clips=6))
    federation = FederationConfig(participation=0.7, dropout=0.4, score_every=3)
    history = simulate(CFSTGAT, clients, toy_task(rounds=9), federation, interval=2, **settings)
    for record in filter(None, records(history)):
        assert min(record["alpha"]) >= 0
        assert sum(record["alpha"]) == pytest.approx(1)
    assert len(history.record["test"]["clients"]) == 7


def test_a_model_without_attention_is_refused(monkeypatch):
    monkeypatch.delattr(ToyModel, "attention_heads")
    with pytest.raises(InputError, match="attention_heads"):
        simulate(CFSTGAT)
