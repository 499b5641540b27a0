"""The runner that sends each request to the worker that owns its client."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from fedgraph.distributed.ownership import LOOK_AHEAD
from fedgraph.distributed.worker_pool import Crew
from fedgraph.federation.runner import Request, Response


class ShardedRunner:
    """Keeps every worker busy, yet yields in client order, so sums do not depend on who finishes first.

    At most `LOOK_AHEAD` responses per worker are held at once, however many clients there are.

    Args:
        owners: Each client's worker.
    """

    def __init__(self, crew: Crew, owners: Sequence[int]) -> None:
        self._crew, self._owners = crew, owners
        # Tickets, since a method may start an exchange in the middle of another.
        self._tickets = count()
        self._awaited: dict[int, Response | None] = {}

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        under_way: deque[int] = deque()
        try:
            for client in clients:
                under_way.append(self._submit(request_for(client)))
                if len(under_way) == LOOK_AHEAD * len(self._crew):
                    yield self._collect(under_way.popleft())
            while under_way:
                yield self._collect(under_way.popleft())
        finally:
            for ticket in under_way:
                del self._awaited[ticket]

    def _submit(self, request: Request) -> int:
        ticket = next(self._tickets)
        self._awaited[ticket] = None
        self._crew.send(self._owners[request.client], "request", ticket=ticket, request=vars(request))
        return ticket

    def _collect(self, ticket: int) -> Response:
        while (response := self._awaited[ticket]) is None:
            _, message = self._crew.receive()
            if message["ticket"] in self._awaited:
                self._awaited[message["ticket"]] = Response(**message["response"])
        del self._awaited[ticket]
        return response
