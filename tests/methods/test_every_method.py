"""What must hold for every method."""

import json
import math
import weakref
from dataclasses import replace

import pytest

from fedgraph.config import FederationConfig
from fedgraph.config.fields import build
from fedgraph.federation.method import Reply, Round
from fedgraph.federation.payload import decode, encode, named_tensors, size_in_bytes
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.registry import METHODS
from fedgraph.training.client import Client
from tests.federation.toy import assert_differ, simulate, toy_client, toy_clients, toy_task
from tests.methods.helpers import exchanges, framed_task

#: Settings under which the later phases of a method begin within three rounds.
EARLY = {"fedclar": {"cluster_round": 1, "clusters": 2}, "cf-stgat": {"interval": 2}}
NEED_SUPPORT = {"fedper", "fedrep", "perfedavg", "ifca"}
every_method = pytest.mark.parametrize("name", METHODS)


def run(name, clients=None, task=None, federation=None, method=None):
    return simulate(method or METHODS[name], clients, task, federation, **EARLY.get(name, {}))


@every_method
def test_clients_with_no_clip_one_clip_and_about_one_batch(name):
    history = run(name, toy_clients(0, 1, 3, 5), framed_task(batch_size=4))
    assert list(history.record["train"]) == ["client-1", "client-2", "client-3"]
    assert all(math.isfinite(entry["loss"]) for entry in history.record["train"].values())
    assert {"client-1", "client-2", "client-3"} <= history.record["test"]["clients"].keys()
    assert not any(outcome.record["rejected"] for outcome in history.outcomes)


@every_method
def test_variances_stay_positive_and_counters_stay_counters(name):
    history = run(name, toy_clients(2, 6, 90), toy_task(lr=0.2))
    seen = set()
    for path, tensor in named_tensors([[outcome.state for outcome in history.outcomes], history.models[0]]):
        seen.add(path[-1])
        if path[-1] == "whiten.running_var":
            assert tensor.min() > 0
        if path[-1] == "whiten.num_batches_tracked":
            assert (tensor.ndim, tensor.is_floating_point()) == (0, False)
    assert {"whiten.running_var", "whiten.num_batches_tracked"} <= seen


@every_method
def test_it_learns_under_sampling_and_drop_outs_and_scores_clients_that_have_not_trained(name):
    federation = FederationConfig(participation=0.5, dropout=0.4)
    history = run(name, toy_clients(24, 20, 28, 24), toy_task(rounds=12), federation)
    records = [outcome.record for outcome in history.outcomes]
    assert {len(record["train"]) for record in records} == {0, 1, 2}
    assert all(len(record["test"]["clients"]) == 4 and not record["rejected"] for record in records)
    assert records[-1]["test"]["accuracy"]["mean"] > 0.75
    assert json.loads(json.dumps(records, allow_nan=False)) == records


@every_method
def test_unseen_clients_are_scored_as_the_method_says(name):
    clients = [*toy_clients(9, 14, 0), toy_client(3, 0, support_clips=6), toy_client(4, 0, test_clips=0)]
    scored = run(name, clients).record["test"]["clients"]
    expected = (False, False) if name == "local" else (name not in NEED_SUPPORT, True)
    assert ("client-2" in scored, "client-3" in scored) == expected
    wording = METHODS[name](METHODS[name].Settings(), toy_task()).unseen_scored_with
    assert ("nothing" in wording, "support set" in wording) == (
        "client-2" not in scored,
        name in NEED_SUPPORT,
    )


@every_method
def test_test_labels_never_choose_or_adapt_a_model(name):
    def models(shift):
        clients = [*toy_clients(9, 14, 0), toy_client(3, 0, support_clips=6)]
        for data in clients:
            data.labels[data.test] = (data.labels[data.test] + shift) % 3
        return encode({str(client): model for client, model in run(name, clients).models.items()})

    assert models(0) == models(1)


@every_method
def test_it_changes_no_argument_keeps_nothing_on_self_and_its_state_survives_encoding(name):
    def guarded(hook):
        def call(self, *arguments):
            payloads = {
                "task": self.task.initial,
                "all": [each for each in arguments if isinstance(each, dict)],
            }
            before, attributes = encode(payloads), dict(vars(self))
            result = getattr(METHODS[name], hook)(self, *arguments)
            assert encode(payloads) == before
            assert vars(self) == attributes
            if hook == "aggregate":
                assert outline(result) == outline(decode(encode(result)))
            return result

        return call

    def outline(value):
        if isinstance(value, dict):
            return {key: outline(item) for key, item in value.items()}
        return [outline(item) for item in value] if isinstance(value, list) else type(value)

    hooks = ("message", "aggregate", "scoring_messages", "train", "scored_model", "answer")
    watched = type("Watched", (METHODS[name],), {hook: guarded(hook) for hook in hooks})
    clients = [*toy_clients(9, 14, 6), toy_client(3, 0, support_clips=6)]
    assert run(name, clients, method=watched).record == run(name, clients).record


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("fedavg", "centralized")])
def test_it_differs_from_fedavg(name):
    clients = [*toy_clients(9, 14, 20), toy_client(3, 20, relabel=(1, 2, 0))]
    assert_differ(run(name, clients).scored_weights(3), simulate(FedAvg, clients).scored_weights(3))


@every_method
def test_the_bytes_recorded_are_those_that_were_sent(name):
    history = run(name, toy_clients(9, 14, 0))
    counted = history.record["bytes"]
    assert bool(counted) == (name != "centralized")
    for kind, by_client in counted.items():
        mine = [
            (request, response) for request, response in exchanges(history, kind, 3) if request.client == 1
        ]
        assert by_client["client-1"] == {
            "received": sum(size_in_bytes(request.message) for request, _ in mine),
            "sent": sum(size_in_bytes(response.reply) for _, response in mine),
        }


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("local", "fedap")])
def test_the_server_does_not_keep_replies_in_memory(name, number):
    task, clients = toy_task(), [Client(index, str(index), 5, 0) for index in range(30)]
    settings = build(METHODS[name].Settings, EARLY.get(name, {}))
    method = METHODS[name](METHODS[name].resolve(settings, 3, len(clients)), task)
    template, sent, alive = encode(exchanges(run(name))[0][1].reply), [], []

    def replies():
        for client in clients:
            alive.append(sum(tensor() is not None for tensor in sent))
            payload = decode(template)
            sent.append(weakref.ref(payload["model"]["embed.weight"].add_(client.index**0.5)))
            yield Reply(client, payload)

    method.aggregate(method.initial_state(clients), replies(), Round(number, clients, None, {}))
    assert len(alive) == 30
    assert max(alive) <= 2


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("fednova", "mass", 0.0),
        ("fednova", "mass", None),
        ("ifca", "cluster", 9),
        ("ifca", "cluster", -1),
        ("scaffold", "control_change", {}),
        ("scaffold", "control_change", None),
    ],
)
def test_a_reply_is_rejected_for_a_fault_beside_its_model(name, key, value):
    def tamper(request, response):
        faulty = request.kind == "train" and request.client == 1
        return replace(response, reply=response.reply | {key: value}) if faulty else response

    record = simulate(METHODS[name], tamper=tamper).record

    assert f"'{key}'" in record["rejected"]["client-1"]
    assert list(record["train"]) == ["client-0", "client-2"]
