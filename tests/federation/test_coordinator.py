from dataclasses import replace

import pytest
import torch

from fedgraph.config import FederationConfig
from fedgraph.federation.payload import size_in_bytes
from fedgraph.methods.apfl import APFL
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.weights import weighted_mean
from tests.federation.toy import assert_same, simulate, toy_client, toy_clients, toy_task


def test_sampling_normalises_over_the_clients_that_replied():
    clients = toy_clients(8, 12, 16, 20, 0)
    history = simulate(FedAvg, clients, toy_task(rounds=6), FederationConfig(participation=0.5))
    picks = [tuple(outcome.record["train"]) for outcome in history.outcomes]
    assert {len(names) for names in picks} == {2}
    assert len(set(picks)) > 1

    last = [response for request, response in history.traffic if request.kind == "train"][-2:]
    expected = weighted_mean((each.reply["model"], clients[each.client].client.train_clips) for each in last)
    assert_same(history.state["model"], expected)


def test_with_no_reply_nothing_changes():
    history = simulate(APFL, federation=FederationConfig(dropout=1))
    assert_same(history.state["model"], toy_task().initial)
    assert history.record["absent"] == ["client-0", "client-1", "client-2"]
    assert history.client_state(0) == {}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda model: model | {"embed.bias": model["embed.bias"] * torch.nan}, "NaN"),
        (lambda model: model | {"embed.bias": model["embed.bias"][:1]}, "shape (1,)"),
        (lambda model: model | {"embed.bias": model["embed.bias"].float()}, "float32"),
        (lambda model: model | {"embed.bias": [1.0]}, "named tensors"),
        (lambda model: model | {"extra": torch.zeros(1)}, "'extra'"),
        (lambda model: {}, "lacks"),
    ],
)
def test_a_bad_reply_is_rejected_with_its_state_and_the_others_go_on(spoil, reason, caplog):
    def tamper(request, response):
        if request.kind == "train" and request.client == 2:
            return replace(response, reply={"model": spoil(response.reply["model"])})
        return response

    history = simulate(APFL, toy_clients(9, 14, 20), tamper=tamper)

    assert reason in history.record["rejected"]["client-2"]
    assert "rejected the reply of 'client-2'" in caplog.text
    assert history.client_state(2) == {}
    assert_same(history.state["model"], simulate(APFL, toy_clients(9, 14)).state["model"])


def test_scores_are_of_the_aggregate_and_their_means_cover_scored_clients():
    clients = [toy_client(0, 9, test_clips=4), toy_client(1, 9, test_clips=0), toy_client(2, 0, 12, shift=2)]
    history, model = simulate(FedAvg, clients), toy_task().template.eval()
    model.load_state_dict(history.state["model"])
    batches = [data.load(data.test, None) for data in (clients[0], clients[2])]
    few, many = (float((model(batch).argmax(dim=1) == batch.y).double().mean()) for batch in batches)

    test = history.record["test"]
    assert few != many
    assert {name: row["accuracy"] for name, row in test["clients"].items()} == {
        "client-0": few,
        "client-2": many,
    }
    expected = {"mean": (few + many) / 2, "weighted": (few + 3 * many) / 4, "worst": min(few, many)}
    assert test["accuracy"] == pytest.approx(expected)


def test_scoring_less_often_changes_no_model_and_the_last_round_is_always_scored():
    seldom = simulate(APFL, federation=FederationConfig(score_every=2))
    assert [outcome.record["test"] is not None for outcome in seldom.outcomes] == [False, True, True]
    assert seldom.outcomes[-1].model_digest == simulate(APFL).outcomes[-1].model_digest


def test_the_digest_covers_personal_models():
    first, second = (simulate(APFL, alpha=alpha, adaptive=False) for alpha in (0.2, 0.8))
    assert_same(first.state["model"], second.state["model"])
    assert first.outcomes[-1].model_digest != second.outcomes[-1].model_digest


def test_bytes_are_counted_per_client_and_direction():
    traffic, model_bytes = simulate(FedAvg).record["bytes"], size_in_bytes(toy_task().initial)
    assert traffic["train"]["client-1"] == {"received": model_bytes, "sent": model_bytes}
    assert traffic["score"]["client-1"] == {"received": model_bytes, "sent": 3 * 3 * 8}
