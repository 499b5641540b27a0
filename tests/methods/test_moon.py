import math

import pytest
import torch

from fedgraph.config import FederationConfig
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.moon import MOON, contrastive_loss
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task, toy_trainer
from tests.methods.helpers import PLAIN_SGD, assert_same_global_models, exchanges


def test_mu_zero_gives_fedavgs_model_and_test_loss_even_with_dropout():
    task = toy_task(dropout=0.3)
    ours, fedavg = simulate(MOON, task=task, mu=0), simulate(FedAvg, task=task)
    assert_same_global_models(ours, fedavg)
    assert ours.record["test"]["loss"] == fedavg.record["test"]["loss"]


def test_round_one_is_fedavg_and_round_two_is_not():
    ours, fedavg = simulate(MOON).outcomes, simulate(FedAvg).outcomes
    assert_same(ours[0].state["model"], fedavg[0].state["model"])
    assert_differ(ours[1].state["model"], fedavg[1].state["model"])


def test_the_term_is_log_two_and_flat_when_the_previous_model_is_the_global_one():
    features, other = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
    loss = contrastive_loss(features.requires_grad_(), other, other, temperature=0.5)
    assert loss.item() == pytest.approx(math.log(2))
    assert torch.autograd.grad(loss, features)[0].abs().max() < 1e-7


def test_a_step_follows_the_papers_softmax_with_both_references_in_evaluation_mode():
    task, previous = toy_task(batch_size=100, **PLAIN_SGD), toy_task(seed=1)
    trainer = toy_trainer(task, toy_client(0, 12))
    batch, model = next(trainer.batches()), task.seeded_model("initial").train()
    z = model.features(batch)
    references = [each.seeded_model("initial").eval().features(batch).detach() for each in (task, previous)]
    cosines = torch.stack([torch.cosine_similarity(z, other) for other in references], dim=1)
    contrast = -(cosines / 0.25).log_softmax(dim=1)[:, 0].mean()
    (torch.nn.functional.cross_entropy(model.classifier(z), batch.y) + 2 * contrast).backward()

    method = MOON(MOON.Settings(mu=2, temperature=0.25), task)
    reply, _ = method.train(trainer, {"model": task.initial}, {"previous": previous.initial})

    expected = {name: p.detach() - trainer.lr * p.grad for name, p in model.named_parameters()}
    assert_same({name: reply["model"][name] for name in expected}, expected)


def test_under_sampling_the_previous_model_is_the_clients_own_last_upload():
    history = simulate(MOON, task=toy_task(rounds=6), federation=FederationConfig(participation=0.4))
    last = {}
    for request, response in exchanges(history):
        assert ("contrastive_loss" in response.record) == (request.client in last)
        if request.client in last:
            assert_same(request.state["previous"], last[request.client])
        last[request.client] = response.reply["model"]
    assert 1 < len(last) < 6
