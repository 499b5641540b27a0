from dataclasses import replace

import numpy as np
import torch
from torch_geometric.data import Data

from fedgraph.federation.method import Reply
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.client import Client
from tests.federation.toy import assert_differ, assert_same, simulate, toy_clients, toy_task, toy_trainer


def aggregate(models, clips):
    replies = [
        Reply(Client(i, str(i), n, 0), {"model": m})
        for i, (m, n) in enumerate(zip(models, clips, strict=True))
    ]
    return FedAvg(FedAvg.Settings(), toy_task()).aggregate({}, iter(replies), None)["model"]


def test_one_full_batch_step_each_is_one_full_batch_step_on_the_pooled_clips():
    task = toy_task(norm=False, rounds=1, batch_size=100)
    clients = [
        replace(data, load=lambda clips, rng, load=data.load: load(clips, None))
        for data in toy_clients(5, 30)
    ]
    batches = [data.load(data.train, None) for data in clients]
    learner = toy_trainer(task, clients[0]).learner(task.initial)
    learner.backward(Data(x=torch.cat([b.x for b in batches]), y=torch.cat([b.y for b in batches])))
    learner.step()

    federated = simulate(FedAvg, clients, task).state["model"]

    assert_same(federated, learner.weights())
    assert_differ(federated, task.initial)


def test_running_statistics_are_averaged_and_counters_take_the_maximum():
    history = simulate(FedAvg, toy_clients(8, 24), toy_task(rounds=1))
    small, large = (
        response.reply["model"] for request, response in history.traffic if request.kind == "train"
    )
    model = history.state["model"]

    for name in ("whiten.running_mean", "whiten.running_var"):
        torch.testing.assert_close(model[name], 0.25 * small[name] + 0.75 * large[name])
    counter = model["whiten.num_batches_tracked"]
    assert (counter.item(), counter.dtype, counter.shape) == (6, torch.int64, ())


def test_identical_replies_come_back_bit_for_bit():
    model = {"weight": torch.randn(500, generator=torch.Generator().manual_seed(0))}
    assert torch.equal(aggregate([model] * 3, [7, 11, 13])["weight"], model["weight"])


def test_the_order_of_replies_and_of_their_tensors_is_irrelevant():
    models = [toy_task(seed=seed).initial for seed in range(4)]
    clips = np.array([3, 50, 7, 21])
    backwards = [dict(reversed(model.items())) for model in reversed(models)]
    assert_same(aggregate(models, clips), aggregate(backwards, clips[::-1]))
