import pytest
import torch

from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.perfedavg import PerFedAvg
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task, toy_trainer
from tests.methods.helpers import (
    POINT,
    assert_same_global_models,
    parameters_of,
    point_task,
    quadratic,
    vector,
)

both_variants = pytest.mark.parametrize("hessian_free", [False, True])


@both_variants
def test_no_inner_step_is_fedavg_statistics_and_dropout_included(hessian_free):
    task = toy_task(dropout=0.3)
    fedavg = simulate(FedAvg, task=task)
    assert_same_global_models(simulate(PerFedAvg, task=task, inner_lr=0, hessian_free=hessian_free), fedavg)
    assert_differ(
        simulate(PerFedAvg, task=task, hessian_free=hessian_free).state["model"], fedavg.state["model"]
    )


@both_variants
def test_on_a_quadratic_the_step_has_its_closed_form(monkeypatch, hessian_free):
    centre, curvature, inner_lr = vector(1, -2, 3), vector(1, 2, 3), 0.1
    task = point_task(monkeypatch, [quadratic(centre, curvature)], rounds=1)

    history = simulate(PerFedAvg, [toy_client(0, 3)], task, inner_lr=inner_lr, hessian_free=hessian_free)

    x = task.initial[POINT]
    q = curvature * (x - inner_lr * curvature * (x - centre) - centre)
    direction = (1 - inner_lr * curvature) * q if hessian_free else q
    torch.testing.assert_close(history.state["model"][POINT], x - task.train.lr * direction)


@pytest.mark.parametrize("clips", [4, 5, 14])
def test_the_inner_and_outer_batches_share_no_clip_and_every_clip_is_an_outer_one(monkeypatch, clips):
    task = toy_task()
    trainer, pairs = toy_trainer(task, toy_client(0, clips)), []
    monkeypatch.setattr(trainer, "fit", lambda learner, backward, batches: pairs.extend(batches))
    PerFedAvg(PerFedAvg.Settings(), task).train(trainer, {"model": task.initial}, {})
    assert sum(len(outer.y) for outer, _ in pairs) == clips
    assert min(torch.cdist(outer.x, inner.x).min() for outer, inner in pairs) > 0.1


def test_scoring_takes_one_plain_step_on_the_support_set_and_keeps_nothing():
    task, unseen = toy_task(), toy_client(1, 0, support_clips=4)
    history = simulate(PerFedAvg, [toy_client(0, 12), unseen], task)
    model, trainer = history.state["model"], toy_trainer(task, unseen, round_number=3)
    learner = trainer.learner(model)
    learner.backward(next(trainer.batches(purpose="adapt")))

    stepped = {name: x - 0.01 * learner.gradients[name] for name, x in parameters_of(model, task).items()}
    assert_same(history.scored_weights(1), model | stepped)
    assert_differ(history.scored_weights(1), model)
    assert history.client_state(0) == history.client_state(1) == {}
