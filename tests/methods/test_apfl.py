import pytest
import torch

from fedgraph.config import FederationConfig
from fedgraph.methods.apfl import APFL, backward_mixing_logits, backward_mixing_parameters
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.local import Local
from fedgraph.training.weights import pick
from tests.federation.toy import (
    assert_differ,
    assert_same,
    simulate,
    toy_client,
    toy_clients,
    toy_task,
    toy_trainer,
)

ONE_DISSENTER = [toy_client(0, 40), toy_client(1, 40), toy_client(2, 12, relabel=(1, 2, 0))]
both_mixes = pytest.mark.parametrize("mix", ["parameters", "logits"])


def alpha_gradient_and_learners(mix, shared_weights, private_weights, alpha):
    data = toy_client(0, 12)
    trainer, batch = toy_trainer(toy_task(), data), data.load(data.train, None)
    shared, private = trainer.learner(shared_weights), trainer.learner(private_weights)
    alpha = torch.tensor(alpha, dtype=torch.float64)
    if mix == "logits":
        _, alpha_gradient = backward_mixing_logits(batch, shared, private, alpha)
    else:
        _, alpha_gradient = backward_mixing_parameters(
            batch, shared, private, trainer.learner(private_weights), alpha
        )
    return alpha_gradient, shared, private


def mixture_loss(mix, shared, private, alpha):
    """The definition, written without the method's code."""
    data, model = toy_client(0, 12), toy_task().template.train()
    batch = data.load(data.train, None)

    def logits(parameters):
        return torch.func.functional_call(model, parameters, (batch,))

    if mix == "logits":
        mixed = alpha * logits(private) + (1 - alpha) * logits(shared)
    else:
        mixed = logits({name: alpha * private[name] + (1 - alpha) * shared[name] for name in shared})
    return torch.nn.functional.cross_entropy(mixed, batch.y)


@both_mixes
@pytest.mark.parametrize("alpha", [0.01, 0.6])
def test_the_global_model_is_fedavgs_in_every_round_even_with_dropout(mix, alpha):
    task = toy_task(dropout=0.3)
    ours, fedavg = simulate(APFL, task=task, mix=mix, alpha=alpha), simulate(FedAvg, task=task)
    for mine, theirs in zip(ours.outcomes, fedavg.outcomes, strict=True):
        assert_same(mine.state["model"], theirs.state["model"])


def test_a_fixed_alpha_of_zero_scores_fedavgs_parameters_and_the_default_does_not():
    names = toy_task().names.parameters
    fedavg = pick(simulate(FedAvg, ONE_DISSENTER).state["model"], names)
    assert_same(pick(simulate(APFL, ONE_DISSENTER, alpha=0, adaptive=False).scored_weights(2), names), fedavg)
    assert_differ(pick(simulate(APFL, ONE_DISSENTER).scored_weights(2), names), fedavg)


@both_mixes
def test_a_fixed_alpha_of_one_is_local(mix):
    ours, local = simulate(APFL, alpha=1, adaptive=False, mix=mix), simulate(Local)
    assert_same(ours.models[2]["members"][0], local.scored_weights(2))
    assert ours.record["test"]["loss"] == pytest.approx(local.record["test"]["loss"])


@both_mixes
def test_the_gradients_match_the_definition(mix):
    x, u, names = toy_task(seed=1).initial, toy_task(seed=2).initial, toy_task().names.parameters
    alpha_gradient, _, private = alpha_gradient_and_learners(mix, x, u, alpha=0.3)

    x, u = pick(x, names), {name: tensor.clone().requires_grad_() for name, tensor in pick(u, names).items()}
    with torch.no_grad():
        finite_difference = (mixture_loss(mix, x, u, 0.3 + 1e-6) - mixture_loss(mix, x, u, 0.3 - 1e-6)) / 2e-6
    mixture_loss(mix, x, u, 0.3).backward()

    assert abs(alpha_gradient) > 1e-3
    assert alpha_gradient == pytest.approx(float(finite_difference), rel=1e-6)
    assert_same(private.gradients, {name: tensor.grad for name, tensor in u.items()})


@both_mixes
def test_alpha_has_no_gradient_where_the_models_agree(mix):
    weights = toy_task().initial
    assert alpha_gradient_and_learners(mix, weights, weights, alpha=0.3)[0] == pytest.approx(0, abs=1e-12)


def test_alpha_recovers_from_zero_for_a_client_whose_labels_disagree():
    history = simulate(APFL, ONE_DISSENTER, toy_task(rounds=8), alpha=0)
    assert history.record["train"]["client-2"]["alpha"] > 0.2


def test_a_huge_alpha_rate_keeps_alpha_between_zero_and_one():
    outcomes = simulate(APFL, alpha=0.5, alpha_lr=1e9).outcomes
    alphas = {entry["alpha"] for outcome in outcomes for entry in outcome.record["train"].values()}
    assert alphas <= {0.0, 1.0}


def test_alpha_is_per_client_and_survives_rounds_of_absence():
    history = simulate(
        APFL, task=toy_task(rounds=6), federation=FederationConfig(participation=0.4), alpha=0.5
    )
    latest = {}
    for request, response in history.traffic:
        if request.kind == "train":
            assert float(request.state.get("alpha", 0.5)) == latest.get(request.client, 0.5)
            latest[request.client] = response.record["alpha"]
    assert len(set(latest.values())) == len(latest) > 1


@pytest.mark.parametrize(
    ("alpha", "private_counts", "global_counts"), [(0, False, True), (0.5, True, True), (1, True, False)]
)
def test_corrupting_each_model_shows_which_is_scored(alpha, private_counts, global_counts):
    task, clean = toy_task(), toy_task().initial
    poisoned = clean | {"classifier.bias": clean["classifier.bias"] + 100}
    method, trainer = APFL(APFL.Settings(), task), toy_trainer(task, toy_client(0, 9))

    def scored_bias(shared, private):
        state = {"private": private, "alpha": torch.tensor(alpha)}
        return method.scored_model(trainer, {"model": shared}, state)["members"][0]["classifier.bias"]

    assert (scored_bias(clean, poisoned).max() > 10) == private_counts
    assert (scored_bias(poisoned, clean).max() > 10) == global_counts


def test_only_the_global_model_is_sent():
    replies = [response.reply for request, response in simulate(APFL).traffic if request.kind == "train"]
    assert {key for reply in replies for key in reply} == {"model"}


def test_measured_statistics_are_those_of_the_scored_mixture_on_the_training_clips():
    data = toy_client(0, 12)
    weights = simulate(APFL, [data, toy_client(1, 20)], statistics="measured").scored_weights(0)
    inputs = data.load(data.train, None).x @ weights["embed.weight"].T + weights["embed.bias"]
    torch.testing.assert_close(weights["whiten.running_mean"], inputs.mean(dim=0))


def test_an_unseen_client_is_scored_with_the_global_model():
    history = simulate(APFL, toy_clients(9, 14, 0))
    assert_same(history.scored_weights(2), history.state["model"])
