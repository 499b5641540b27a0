from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from fedgraph.errors import RunError
from fedgraph.training.weights import pick
from tests.federation.toy import assert_differ, assert_same, toy_client, toy_task, toy_trainer


@pytest.mark.parametrize(
    ("clips", "sizes"), [(0, []), (1, [1]), (3, [3]), (4, [4]), (5, [5]), (10, [4, 4, 2])]
)
def test_every_clip_is_used_and_none_is_left_alone_in_a_last_batch(clips, sizes):
    trainer = toy_trainer(toy_task(batch_size=4), toy_client(0, clips))
    assert [len(batch.y) for batch in trainer.batches()] == sizes


def test_batches_depend_on_seed_round_client_and_purpose_alone():
    def first(seed=0, round_number=1, index=0, purpose="train"):
        trainer = toy_trainer(toy_task(seed=seed), toy_client(index, 20, seed=0), round_number)
        return next(trainer.batches(purpose=purpose)).x

    assert torch.equal(first(), first())
    for other in (first(seed=1), first(round_number=2), first(index=1), first(purpose="other")):
        assert not torch.equal(first(), other)


def test_fit_is_plain_sgd_whose_momentum_starts_at_zero():
    task, data = toy_task(local_epochs=2), toy_client(0, 8)
    trainer, model = toy_trainer(task, data), task.seeded_model("initial")
    model.whiten.momentum = None  # the plain mean, as in a layer's first batches
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, nesterov=True, weight_decay=5e-4)
    for batch in trainer.batches():
        optimiser.zero_grad()
        trainer.criterion(model(batch), batch.y).backward()
        optimiser.step()

    for _ in range(2):
        learner = trainer.learner(task.initial)
        assert trainer.fit(learner) == 4
        assert_same(learner.weights(), model.state_dict())


def test_running_statistics_are_the_mean_of_the_first_ten_batches_across_rounds_and_then_move():
    task, data = toy_task(), toy_client(0, 16)
    trainer, weights, means = toy_trainer(task, data), task.initial, []
    for _ in range(3):
        learner = trainer.learner(weights)
        norm = learner.model.whiten
        norm.register_forward_pre_hook(lambda _, inputs: means.append(inputs[0].detach().mean(dim=0)))
        trainer.fit(learner)
        weights = learner.weights()
        assert norm.momentum == 0.1

    expected = torch.stack(means[:10]).mean(dim=0).lerp(means[10], 0.1).lerp(means[11], 0.1)
    torch.testing.assert_close(weights["whiten.running_mean"], expected)


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_the_loss_is_cross_entropy(smoothing):
    logits, labels = (
        torch.randn(5, 3, generator=torch.Generator().manual_seed(0)),
        torch.tensor([0, 1, 2, 1, 0]),
    )
    loss = toy_trainer(toy_task(label_smoothing=smoothing), toy_client(0, 6)).criterion(logits, labels)
    torch.testing.assert_close(loss, F.cross_entropy(logits, labels, label_smoothing=smoothing))


def test_own_classes_rules_out_the_others_only_when_asked():
    data, logits, labels = (
        toy_client(0, 6, relabel=(0, 2, 2)),
        torch.tensor([[1.0, 9.0, 0.0]]),
        torch.tensor([0]),
    )
    restricted = toy_trainer(toy_task(own_classes=True, label_smoothing=0.1), data)
    assert toy_trainer(toy_task(), data).restrict(logits).argmax() == 1
    assert restricted.restrict(logits).argmax() == 0
    expected = F.cross_entropy(logits[:, [0, 2]], labels, label_smoothing=0.1)
    torch.testing.assert_close(restricted.criterion(logits, labels), expected)


def test_a_frozen_part_escapes_decay_and_keeps_its_statistics():
    task = toy_task()
    trainer, body = toy_trainer(task, toy_client(0, 12)), task.names.all - task.names.head
    learner = trainer.learner(task.initial, trained=task.names.head)
    trainer.fit(learner)
    torch.testing.assert_close(pick(learner.weights(), body), pick(task.initial, body), rtol=0, atol=0)
    assert_differ(learner.weights(), task.initial)


def test_training_leaves_the_callers_random_stream_alone():
    before = torch.get_rng_state()
    task = toy_task(dropout=0.5)
    trainer = toy_trainer(task, toy_client(0, 8))
    trainer.fit(trainer.learner(task.initial))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_nan_loss_names_the_client_and_the_round():
    task, data = toy_task(), toy_client(4, 8)
    broken = replace(data, load=lambda *args: data.load(*args).apply(lambda x: x * torch.nan, "x"))
    trainer = toy_trainer(task, broken, round_number=2)
    with pytest.raises(RunError, match=r"client 'client-4' became nan in round 2"):
        trainer.fit(trainer.learner(task.initial))
