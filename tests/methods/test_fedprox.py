import pytest

from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.fedprox import FedProx, proximal_backward
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task, toy_trainer
from tests.methods.helpers import PLAIN_SGD, assert_same_global_models, parameters_of


def test_mu_zero_gives_fedavgs_model_and_test_loss_and_the_default_does_not():
    task = toy_task(dropout=0.3)
    ours, fedavg = simulate(FedProx, task=task, mu=0), simulate(FedAvg, task=task)
    assert_same_global_models(ours, fedavg)
    assert ours.record["test"]["loss"] == fedavg.record["test"]["loss"]
    assert_differ(simulate(FedProx, task=task).state["model"], fedavg.state["model"])


def test_one_step_a_round_is_fedavg_for_any_mu():
    task = toy_task(batch_size=100)
    assert_same_global_models(simulate(FedProx, task=task, mu=5), simulate(FedAvg, task=task))


def test_two_plain_steps_differ_from_fedavgs_by_the_closed_form():
    task, data, mu = toy_task(rounds=1, **PLAIN_SGD), toy_client(0, 8), 0.7
    trainer = toy_trainer(task, data)
    learner = trainer.learner(task.initial)
    learner.backward(next(trainer.batches()))

    ours, fedavg = simulate(FedProx, [data], task, mu=mu).state, simulate(FedAvg, [data], task).state

    gap = {name: ours["model"][name] - fedavg["model"][name] for name in learner.parameters}
    assert_same(gap, {name: trainer.lr**2 * mu * gradient for name, gradient in learner.gradients.items()})


@pytest.mark.parametrize("mu", [0.01, 3.0])
def test_the_gradient_gains_mu_times_the_distance_from_the_anchor(mu):
    task, anchor = toy_task(), toy_task(seed=1).initial
    trainer = toy_trainer(task, toy_client(0, 8))
    plain, pulled, batch = (
        trainer.learner(task.initial),
        trainer.learner(task.initial),
        next(trainer.batches()),
    )
    plain.backward(batch)
    proximal_backward(pulled, anchor, mu)(batch)

    expected = {name: mu * (x - anchor[name]) for name, x in parameters_of(task.initial, task).items()}
    assert_same({name: pulled.gradients[name] - plain.gradients[name] for name in expected}, expected)
