import pytest
import torch

from fedgraph.errors import InputError
from fedgraph.methods import FedAvg, Reply, Sum, Term, pick
from fedgraph.methods.registry import METHODS
from tests.federation.toy import assert_same, simulate, toy_task

SUM_ONLY = [name for name, method in METHODS.items() if not method.needs_each_reply]


class SummedElsewhere:
    """Makes the terms on the client, and adds them up without the method's own `aggregate`."""

    def train(self, trainer, message, state):
        reply, state = super().train(trainer, message, state)
        terms = self.contribution_of(Reply(trainer.client, reply))
        return reply | {"terms": {name: [term.tensors, term.weight] for name, term in terms.items()}}, state

    def aggregate(self, state, replies, this_round):
        terms = [reply.payload["terms"] for reply in replies]
        sums = {name: add_up([each[name] for each in terms]) for name in self.sum_names}
        return self.update_from_sums(state, sums, this_round)


def add_up(terms):
    total = sum(weight for _, weight in terms)
    mean = {
        name: sum(weight * tensors[name] for tensors, weight in terms) / total
        if first.is_floating_point()
        else max(tensors[name] for tensors, _ in terms)
        for name, first in terms[0][0].items()
    }
    return Sum(mean, total)


@pytest.mark.parametrize("name", SUM_ONLY)
def test_terms_made_on_the_clients_and_summed_by_other_code_give_the_same_models(name):
    composed = simulate(type("Composed", (SummedElsewhere, METHODS[name]), {}))
    plain = simulate(METHODS[name])
    for client in plain.models:
        assert_same(composed.scored_weights(client), plain.scored_weights(client))


@pytest.mark.parametrize("name", [name for name in SUM_ONLY if name != "local"])
def test_the_shared_parameters_move_only_through_the_terms_named_model(name):
    class Unchanged(METHODS[name]):
        def contribution_of(self, reply):
            terms = super().contribution_of(reply)
            start = pick(self.task.initial, terms["model"].tensors)
            return terms | {"model": Term(start, terms["model"].weight)}

    task = toy_task()
    parameters = pick(simulate(Unchanged, task=task).state["model"], task.names.parameters)
    assert_same(parameters, pick(task.initial, parameters))


class Median(FedAvg):
    def aggregate(self, state, replies, this_round):
        models = [reply.payload["model"] for reply in replies]
        stacked = {name: torch.stack([model[name] for model in models]) for name in models[0]}
        return {"model": {name: values.median(dim=0).values for name, values in stacked.items()}}


class Filtering:
    def aggregate(self, state, replies, this_round):
        return super().aggregate({}, (reply for reply in replies if reply.client.index == 1), this_round)


class Filtered(Filtering, FedAvg):
    pass


class FromMedian(Median):
    pass


@pytest.mark.parametrize("method", [Median, FromMedian, Filtered])
def test_a_subclass_with_its_own_aggregate_needs_each_reply(method):
    assert method.needs_each_reply
    assert not FedAvg.needs_each_reply


def test_a_subclass_may_replace_aggregate_or_call_it():
    task = toy_task(rounds=1)
    median, filtered = simulate(Median, task=task), simulate(Filtered, task=task)
    models = [response.reply["model"] for request, response in median.traffic if request.kind == "train"]
    biases = torch.stack([model["classifier.bias"] for model in models])
    assert torch.equal(median.state["model"]["classifier.bias"], biases.sort(dim=0).values[1])
    assert_same(filtered.state["model"], models[1])


def test_a_term_that_is_not_declared_is_refused():
    class Undeclared(FedAvg):
        def contribution_of(self, reply):
            return super().contribution_of(reply) | {"clients": Term({}, 1)}

    with pytest.raises(InputError, match=r"Undeclared.*'clients'.*sum_names"):
        simulate(Undeclared)
