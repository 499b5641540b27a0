"""Fetching the sites' replies from the SuperLink."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from flwr.app import Message
from flwr.serverapp import Grid

_PATIENCE_SECONDS = 0.5
_MOST_PULLS = 1024


class Inbox:
    """Pulls each node's replies on a thread of its own, which keeps them in order.

    Flower's pull waits for an upload that has begun, and for three minutes if it was cut off. One pull for
    all nodes would let one site hold up the others, and the deadline.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._threads = ThreadPoolExecutor(_MOST_PULLS)
        self._awaited: dict[int, set[str]] = {}
        self._pulls: dict[int, Future[Iterable[Message]]] = {}

    def expect(self, node: int, ticket: str) -> None:
        self._awaited.setdefault(node, set()).add(ticket)

    def collect(self) -> dict[str, Message]:
        """The replies that have come in whole since the last call, by ticket."""
        for node, tickets in self._awaited.items():
            if tickets and node not in self._pulls:
                self._pulls[node] = self._threads.submit(self._grid.pull_messages, list(tickets))
                # Only slow pulls overlap, since all share Flower's one pool of connections.
                wait([self._pulls[node]], _PATIENCE_SECONDS)
        replies = {}
        for node in [node for node, pull in self._pulls.items() if pull.done()]:
            for message in self._pulls.pop(node).result():
                # Only replies are wanted, though a node can send a message of its own.
                if (ticket := message.metadata.reply_to_message_id) in self._awaited[node]:
                    self._awaited[node].remove(ticket)
                    replies[ticket] = message
        return replies

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
