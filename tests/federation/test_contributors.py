from dataclasses import replace

import pytest

from fedgraph.methods.registry import METHODS
from tests.federation.toy import assert_differ, assert_same, distance, toy_client, toy_clients, toy_task
from tests.methods.helpers import SWAPPED, exchanges
from tests.privacy.toy import plain, run


def clustering(name, rounds=3, **settings):
    method = METHODS[name]
    return method(method.resolve(method.Settings(clusters=2, **settings), rounds, 4), toy_task(rounds=rounds))


def one_apart():
    return [toy_client(at, 24, relabel=SWAPPED if at == 3 else (0, 1, 2), shift=0.05) for at in range(4)]


@pytest.mark.parametrize(("clients", "risk"), [(1, "that client's own model"), (2, "work out the other's")])
def test_a_model_of_few_clients_is_named_once(clients, risk, caplog):
    run(plain("fedavg", toy_task()), toy_clients(9, 9, 9), participation=clients / 3)
    assert caplog.text.count(risk) == 1


@pytest.mark.parametrize(("name", "clips"), [("fedavg", (9, 9, 9)), ("local", (9, 9)), ("fedavg", (9,))])
def test_no_warning_where_no_update_reaches_another_client(name, clips, caplog):
    run(plain(name, toy_task()), toy_clients(*clips))
    assert "alone" not in caplog.text


def test_with_too_few_present_nobody_trains():
    history = run(plain("fedavg", toy_task(rounds=8)), toy_clients(9, 9, 9), minimum=3, dropout=0.3)
    assert {len(outcome.record["train"]) for outcome in history.outcomes} == {0, 3}


def test_a_rejected_reply_does_not_count():
    def spoil(request, response):
        return replace(response, reply={}) if (request.kind, request.client) == ("train", 0) else response

    history = run(plain("fedavg", toy_task()), toy_clients(9, 9, 9), minimum=3, tamper=spoil)
    assert_same(history.state["model"], toy_task().initial)


def passes_on_an_update(history):
    sent = [response.reply["model"] for _, response in exchanges(history)]
    models = [model for outcome in history.outcomes for model in outcome.state["models"]]
    return any(distance(model, update) < 1e-10 for model in models for update in sent)


def test_a_cluster_of_one_is_named_or_left_out(caplog):
    assert passes_on_an_update(run(clustering("ifca"), one_apart()))
    assert "'client-3' alone" in caplog.text

    history = run(clustering("ifca"), one_apart(), minimum=3)
    assert not passes_on_an_update(history)
    assert history.record["server"]["left_out"] == ["client-3"]
    assert_differ(
        history.state["models"][history.state["largest"]],
        history.outcomes[0].state["models"][history.state["largest"]],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"), [("fedclar", {"cluster_round": 1}), ("cf-stgat", {"interval": 1})]
)
def test_no_cluster_is_smaller_than_the_minimum(name, settings):
    def smallest(minimum):
        history = run(
            clustering(name, **settings),
            [*one_apart(), toy_client(4, 24, relabel=SWAPPED, shift=0.05)],
            minimum,
        )
        sizes = []
        for record in (outcome.record for outcome in history.outcomes):
            used = [
                k
                for client, k in record["server"].get("membership", {}).items()
                if client not in record["server"].get("left_out", ())
            ]
            sizes += map(used.count, used)
        return min(sizes, default=minimum)

    assert smallest(None) < 3 <= smallest(3)
