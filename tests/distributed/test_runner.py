import random
import time
from queue import SimpleQueue

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributed import HashStore

from fedgraph.distributed.connection import COORDINATOR, WORKER, Connection, Rendezvous
from fedgraph.distributed.runner import LOOK_AHEAD, DistributedRunner, assign_owners
from fedgraph.distributed.timeouts import Stopwatch
from fedgraph.federation.payload import decode
from fedgraph.federation.runner import Request
from fedgraph.training.client import Client


class ShufflingPool:
    """Two workers that echo their requests, in any order."""

    def __init__(self):
        self.pending, self.sent, self._rng = [], [], random.Random(0)

    def __len__(self):
        return 2

    def send(self, worker, kind, id, request):
        self.sent.append((worker, request["client"]))
        response = {"client": request["client"], "reply": request["message"]}
        self.pending.append({"id": id, "response": response})

    def receive(self):
        return self.pending.pop(self._rng.randrange(len(self.pending)))


def requests(topic):
    return lambda client: Request("train", 1, client, {"topic": topic}, {})


def test_responses_come_in_client_order_and_few_are_held():
    pool, owners = ShufflingPool(), [client % 2 for client in range(200)]
    order = []
    for response in DistributedRunner(pool, owners).exchange(range(200), requests("train")):
        assert len(pool.sent) - len(order) <= 2 * LOOK_AHEAD
        order.append(response.client)
    assert order == list(range(200))
    assert pool.sent == list(zip(owners, order, strict=True))


def test_an_exchange_may_be_interrupted_by_another_or_abandoned():
    runner, clients = DistributedRunner(ShufflingPool(), [0, 1] * 20), range(40)
    outer, abandoned = (runner.exchange(clients, requests(topic)) for topic in ("outer", "abandoned"))
    first = next(outer)
    next(abandoned)
    abandoned.close()
    inner = list(runner.exchange(clients, requests("inner")))
    for topic, responses in (("inner", inner), ("outer", [first, *outer])):
        assert [(each.client, each.reply["topic"]) for each in responses] == [(c, topic) for c in clients]


@given(st.lists(st.integers(1, 500), min_size=1, max_size=120), st.integers(1, 9))
def test_workers_differ_by_at_most_one_clients_clips(sizes, workers):
    clients = [Client(index, str(index), size, 0) for index, size in enumerate(sizes)]
    loads = [0] * workers
    for size, owner in zip(sizes, assign_owners(clients, workers), strict=True):
        loads[owner] += size
    assert max(loads) - min(loads) <= max(sizes)


def test_unseen_clients_are_shared_out_too():
    sizes = [(90, 0), (10, 0), (0, 30), (0, 10), (0, 20)]
    owners = assign_owners([Client(index, str(index), *size) for index, size in enumerate(sizes)], 2)
    assert owners == [0, 1, 1, 0, 0]


def test_a_connection_carries_a_large_message_and_tells_when_the_other_end_has_gone():
    rendezvous, inbox = Rendezvous(HashStore()), SimpleQueue()
    near, far = (
        Connection(rendezvous, COORDINATOR, lambda content: None),
        Connection(rendezvous, WORKER, inbox.put),
    )
    weights = torch.arange(3_000_001)
    try:
        near.send("request", weights=weights)
        assert torch.equal(decode(inbox.get(timeout=120))["weights"], weights)
        near.close()
        assert inbox.get(timeout=120) is None
    finally:
        near.close()
        far.close()


def test_time_spent_suspended_does_not_count(monkeypatch):
    moments = iter([0, 0.2, 0.4, 5000, 5000.2])
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(moments))
        watch = Stopwatch()
        readings = [watch.read() for _ in range(4)]
    assert readings == pytest.approx([0.2, 0.4, 2.4, 2.6])
