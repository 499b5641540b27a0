import torch

from fedgraph.methods.ditto import Ditto
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.local import Local
from tests.federation.toy import assert_differ, simulate, toy_client, toy_task, toy_trainer
from tests.methods.helpers import (
    POINT,
    assert_same_global_models,
    assert_same_scored_models,
    point_task,
    quadratic,
    vector,
)


def test_the_global_model_is_fedavgs_in_every_round_even_with_dropout():
    task = toy_task(dropout=0.3)
    assert_same_global_models(simulate(Ditto, task=task), simulate(FedAvg, task=task))


def test_no_pull_is_local():
    assert_same_scored_models(simulate(Ditto, pull=0), simulate(Local))


def test_the_default_is_neither_fedavg_nor_local():
    for other in (FedAvg, Local):
        assert_differ(simulate(Ditto).scored_weights(0), simulate(other).scored_weights(0))


def test_the_personal_model_settles_between_its_optimum_and_the_model_received(monkeypatch):
    centre, pull = vector(1, -2, 3), 3.0
    task = point_task(monkeypatch, [quadratic(centre)], lr=0.2)
    trainer = toy_trainer(task, toy_client(0, 80))
    _, state = Ditto(Ditto.Settings(pull), task).train(trainer, {"model": task.initial}, {})
    torch.testing.assert_close(state["personal"][POINT], (centre + pull * task.initial[POINT]) / (1 + pull))


def test_an_unstable_pull_is_logged(caplog):
    Ditto(Ditto.Settings(pull=40), toy_task()).initial_state([])
    assert "may diverge" in caplog.text
