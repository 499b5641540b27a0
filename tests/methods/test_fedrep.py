import pytest
import torch

from fedgraph.errors import InputError
from fedgraph.methods.fedper import FedPer
from fedgraph.methods.fedrep import FedRep
from fedgraph.runs.saved_run import SavedRun
from fedgraph.training.weights import pick
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task, toy_trainer
from tests.runs.quick import quick_run


def trained_once(**settings):
    task = toy_task(weight_decay=0.1)
    method = FedRep(FedRep.Settings(**settings), task)
    received = pick(task.initial, method.shared)
    reply, state = method.train(toy_trainer(task, toy_client(0, 12)), {"model": received}, {})
    return reply["model"], state["personal"]


def unchanged(weights):
    initial = toy_task().initial
    return all(torch.equal(tensor, initial[name]) for name, tensor in weights.items())


def test_each_phase_leaves_the_other_part_bit_identical():
    body, head = trained_once(body_epochs=0)
    assert (unchanged(body), unchanged(head)) == (True, False)
    assert_same(trained_once()[1], head)
    body, head = trained_once(head_epochs=0)
    assert (unchanged(body), unchanged(head)) == (False, True)


def test_the_body_trains_against_the_new_head():
    assert_differ(trained_once()[0], trained_once(head_epochs=0)[0])


def test_no_body_epochs_leave_the_servers_model_unchanged():
    model = simulate(FedRep, body_epochs=0).state["model"]
    assert_same(model, pick(toy_task().initial, model))


def test_it_is_not_fedper():
    assert_differ(simulate(FedRep).state["model"], simulate(FedPer).state["model"])


@pytest.mark.parametrize("head", [[], ["embed", "whiten", "classifier"]])
def test_it_needs_both_a_head_and_a_body(head):
    with pytest.raises(InputError, match="nothing to train"):
        simulate(FedRep, head=head)


def test_the_head_does_not_diverge_on_a_new_stgat(tmp_path):
    run = quick_run(tmp_path, "fedrep", {"method.head_epochs": 1})
    assert max(client["loss"] for client in SavedRun(run.path).records[0]["train"].values()) < 10
