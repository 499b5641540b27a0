"""Fetches the sites' replies from the SuperLink."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from flwr.app import Message
from flwr.serverapp import Grid

_PULL_WAIT_SECONDS = 0.5
_MAX_THREADS = 1024


class ReplyBuffer:
    """Pulls each node's replies on a thread of its own, which keeps them in order.

    Flower's pull waits for an upload that has begun, and for three minutes if it was cut off. One pull for
    all nodes would let one site hold up the others, and the deadline.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._threads = ThreadPoolExecutor(_MAX_THREADS)
        self._awaited: dict[int, set[str]] = {}
        self._pulls: dict[int, Future[Iterable[Message]]] = {}

    def expect(self, node: int, message_id: str) -> None:
        self._awaited.setdefault(node, set()).add(message_id)

    def collect(self) -> dict[str, Message]:
        """The replies that have fully arrived since the last call, by the id of the message they answer."""
        for node, message_ids in self._awaited.items():
            if message_ids and node not in self._pulls:
                self._pulls[node] = self._threads.submit(self._grid.pull_messages, list(message_ids))
                # Only slow pulls overlap, since all share Flower's one pool of connections.
                wait([self._pulls[node]], _PULL_WAIT_SECONDS)
        replies = {}
        for node in [node for node, pull in self._pulls.items() if pull.done()]:
            for message in self._pulls.pop(node).result():
                # Only replies are wanted, though a node can send a message of its own.
                if (message_id := message.metadata.reply_to_message_id) in self._awaited[node]:
                    self._awaited[node].remove(message_id)
                    replies[message_id] = message
        return replies

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
