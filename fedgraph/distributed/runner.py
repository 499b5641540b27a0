"""Assigns each client to a worker, and sends each request to its client's worker."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from fedgraph.distributed.worker_pool import WorkerPool
from fedgraph.federation.runner import Request, Response
from fedgraph.training.client import Client

#: Requests per worker that may be under way, or answered and waiting for their turn.
LOOK_AHEAD = 8


class DistributedRunner:
    """Keeps every worker busy, yet yields in client order, so sums do not depend on who finishes first.

    At most `LOOK_AHEAD` responses per worker are held at once, however many clients there are.

    Args:
        owners: Each client's worker.
    """

    def __init__(self, pool: WorkerPool, owners: Sequence[int]) -> None:
        self._pool, self._owners = pool, owners
        # Requests have ids, because a method may start an exchange in the middle of another.
        self._request_ids = count()
        self._awaited: dict[int, Response | None] = {}

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        under_way: deque[int] = deque()
        try:
            for client in clients:
                under_way.append(self._submit(request_for(client)))
                if len(under_way) == LOOK_AHEAD * len(self._pool):
                    yield self._collect(under_way.popleft())
            while under_way:
                yield self._collect(under_way.popleft())
        finally:
            for request_id in under_way:
                del self._awaited[request_id]

    def _submit(self, request: Request) -> int:
        request_id = next(self._request_ids)
        self._awaited[request_id] = None
        self._pool.send(self._owners[request.client], "request", id=request_id, request=vars(request))
        return request_id

    def _collect(self, request_id: int) -> Response:
        while (response := self._awaited[request_id]) is None:
            message = self._pool.receive()
            if message["id"] in self._awaited:
                self._awaited[message["id"]] = Response(**message["response"])
        del self._awaited[request_id]
        return response


def assign_owners(clients: Sequence[Client], workers: int) -> list[int]:
    """Each client's worker, such that the workers hold about the same number of clips.

    Training and scoring are separate exchanges, so each is balanced: first the clients that train, by
    their training clips, then the others, by their test clips. The largest client goes first, to the
    worker with the least. This is done for each chunk of consecutive clients, because the runner sends only
    one chunk's requests ahead, and those should give every worker something to do.
    """
    owners = [0] * len(clients)
    train_load, test_load = [0] * workers, [0] * workers
    for unseen, load, other_load in ((False, train_load, test_load), (True, test_load, train_load)):
        group = [client for client in clients if client.unseen == unseen]
        for chunk in _chunks(group, LOOK_AHEAD * workers):
            for client in sorted(chunk, key=lambda client: (-client.train_clips, -client.test_clips)):
                *_, owner = min(zip(load, other_load, range(workers), strict=True))
                owners[client.index] = owner
                train_load[owner] += client.train_clips
                test_load[owner] += client.test_clips
    return owners


def _chunks(clients: list[Client], longest: int) -> list[list[Client]]:
    count = math.ceil(len(clients) / longest)
    return [clients[at * len(clients) // count : (at + 1) * len(clients) // count] for at in range(count)]
