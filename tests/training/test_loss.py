from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from fedgraph.data.batching import collate
from fedgraph.skeleton import get_layout
from fedgraph.training.mixup import mix_up
from tests.federation.toy import toy_client, toy_task, toy_trainer

LOGITS = torch.randn(4, 3, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_balanced_weights_make_each_class_count_alike(smoothing):
    labels = torch.tensor([0, 0, 0, 1])
    data = replace(toy_client(0, 4, test_clips=0), labels=labels.numpy())
    trainer = toy_trainer(toy_task(class_weights="balanced", label_smoothing=smoothing), data)
    each = F.cross_entropy(LOGITS, labels, reduction="none", label_smoothing=smoothing)
    torch.testing.assert_close(trainer.criterion(LOGITS, labels), (each[:3].mean() + each[3]) / 2)


def test_mixed_labels_give_the_mixed_loss_within_a_clients_own_classes():
    trainer = toy_trainer(toy_task(own_classes=True, label_smoothing=0.1), toy_client(0, 2))
    first, second = torch.tensor([0, 1, 1, 0]), torch.tensor([1, 1, 0, 0])
    mixed = trainer.criterion(LOGITS, 0.3 * F.one_hot(first, 3) + 0.7 * F.one_hot(second, 3))
    expected = 0.3 * trainer.criterion(LOGITS, first) + 0.7 * trainer.criterion(LOGITS, second)
    torch.testing.assert_close(mixed, expected)


def test_mixup_blends_clips_and_labels_in_the_same_shares():
    clips = np.arange(3, dtype=np.float32).reshape(3, 1, 1, 1, 1) * np.ones((1, 2, 17, 3), np.float32)
    batch = collate(clips, get_layout("coco17"), np.arange(3))
    mixed = mix_up(batch, 5.0, 3, np.random.default_rng(0))
    assert 0.5 < mixed.y.max() < 1
    torch.testing.assert_close(mixed.x.view(3, -1).mean(dim=1), mixed.y @ torch.arange(3.0))
    assert batch.y.tolist() == [0, 1, 2]


def test_only_training_batches_are_mixed():
    data = toy_client(0, 8)
    trainer = toy_trainer(toy_task(mixup=0.5), data)
    assert next(trainer.batches()).y.shape == (4, 3)
    assert next(trainer.plain_batches(data.test)).y.shape == (4,)
