import pytest
import torch

from fedgraph.federation.payload import digest
from fedgraph.methods.apfl import APFL
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.trainer import Trainer
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_task, toy_trainer

TORCH_OPTIMISERS = {
    "adamw": lambda parameters: torch.optim.AdamW(parameters, lr=0.05, weight_decay=5e-4),
    "sgd": lambda parameters: torch.optim.SGD(parameters, 0.05, 0.9, nesterov=True, weight_decay=5e-4),
}


def uninterrupted(task, data, clip_norm=None):
    """All rounds' batches in a plain loop, with one optimiser."""
    model = task.seeded_model("initial")
    optimiser = TORCH_OPTIMISERS[task.train.optimizer](model.parameters())
    for number in range(1, task.train.rounds + 1):
        trainer = toy_trainer(task, data, number)
        for batch in trainer.batches():
            optimiser.zero_grad()
            trainer.criterion(model(batch), batch.y).backward()
            if clip_norm:
                torch.nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
            optimiser.step()
    return model.state_dict()


@pytest.mark.parametrize("optimizer", TORCH_OPTIMISERS)
@pytest.mark.parametrize("keep", [True, False])
def test_one_client_that_keeps_its_state_is_an_uninterrupted_optimiser(optimizer, keep):
    task, data = toy_task(norm=False, optimizer=optimizer, keep_optimizer_state=keep), toy_client(0, 9)
    federated = simulate(FedAvg, [data], task).state["model"]
    (assert_same if keep else assert_differ)(federated, uninterrupted(task, data))


def test_gradients_are_clipped():
    task, data = toy_task(norm=False, keep_optimizer_state=True, clip_norm=0.1), toy_client(0, 9)
    federated = simulate(FedAvg, [data], task).state["model"]
    assert_same(federated, uninterrupted(task, data, clip_norm=0.1))
    assert_differ(federated, uninterrupted(task, data))


def test_each_of_a_methods_learners_keeps_its_own_state():
    """With α fixed at 1, APFL's private model trains alone, as a lone FedAvg client does."""
    task = toy_task(norm=False, optimizer="adamw", keep_optimizer_state=True)
    clients = [toy_client(0, 9), toy_client(1, 14)]
    history = simulate(APFL, clients, task, alpha=1.0, adaptive=False)
    assert_same(history.scored_weights(0), uninterrupted(task, clients[0]))
    assert_same(history.state["model"], simulate(FedAvg, clients, task).state["model"])


def test_a_method_sees_only_its_own_state():
    class Counter(FedAvg):
        def train(self, trainer, message, state):
            assert state == ({"rounds": trainer.round_number - 1} if trainer.round_number > 1 else {})
            return super().train(trainer, message, {"rounds": trainer.round_number})

        def scored_model(self, trainer, message, state):
            assert state == {"rounds": trainer.round_number}
            return super().scored_model(trainer, message, state)

    simulate(Counter, task=toy_task(optimizer="adamw", keep_optimizer_state=True))


def test_a_round_leaves_the_state_that_it_started_from_unchanged():
    task, data = toy_task(optimizer="adamw"), toy_client(0, 9)
    first = toy_trainer(task, data)
    first.fit(first.learner(task.initial))
    states = first.optimiser_states()
    before = digest({"states": states})
    second = Trainer(ModelPool(task, torch.device("cpu")), data, 2, states)
    second.fit(second.learner(task.initial))
    assert digest({"states": states}) == before != digest({"states": second.optimiser_states()})
