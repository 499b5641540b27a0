"""The workers, as the coordinator sees them: it sends, receives, and learns by name who failed."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue

from fedgraph.console import log
from fedgraph.distributed.link import COORDINATOR, Link, MeetingPoint
from fedgraph.distributed.protocol import GRACE_SECONDS, Limits, error_from_payload
from fedgraph.distributed.stopwatch import TICK_SECONDS, Stopwatch
from fedgraph.errors import RunError
from fedgraph.federation.payload import Payload, decode


class WorkerLostError(RunError):
    """A worker died or hung."""


@dataclass(frozen=True)
class Recruit:
    """A worker that is about to join.

    Attributes:
        fate: For a child process, says how it ended, waiting up to the given seconds. None while it runs.
    """

    place: MeetingPoint
    fate: Callable[[float], str | None] = lambda seconds: None


class Crew:
    def __init__(self, recruits: Sequence[Recruit], limits: Limits) -> None:
        self._recruits, self._limits = recruits, limits
        self._inbox: SimpleQueue[tuple[int, bytes | None]] = SimpleQueue()
        self._arrived: deque[tuple[int, Payload]] = deque()
        self._ready: set[int] = set()
        self._unreachable: int | None = None
        self._next_inspection = 0.0
        self._links = [
            Link(recruit.place, COORDINATOR, partial(self._post, worker))
            for worker, recruit in enumerate(recruits)
        ]

    def __len__(self) -> int:
        return len(self._links)

    def name(self, worker: int) -> str:
        peer = self._links[worker].peer
        return f"Worker {worker} ({peer})" if peer else f"Worker {worker}"

    def send(self, worker: int, kind: str, **fields: object) -> None:
        self._links[worker].send(kind, **fields)

    def muster(self) -> list[Payload]:
        """Each worker's `ready` message. Call it when the coordinator itself is ready."""
        behind = Stopwatch()
        while late := [worker for worker in range(len(self)) if worker not in self._ready]:
            if not all(link.joined for link in self._links):
                behind.reset()  # joining has a limit of its own
            elif behind.read() > self._limits.step:
                raise self._lost(
                    late[0],
                    f"was still loading its data or kernels {self._limits.step:g} s after rank 0 was ready. "
                    "If it really takes that long, raise the limit with --set worker_timeout=SECONDS",
                )
            self.check(TICK_SECONDS)
        reports = dict(self._arrived)
        self._arrived.clear()
        return [reports[worker] for worker in range(len(self))]

    def receive(self) -> tuple[int, Payload]:
        """The next message from any worker. Raises as soon as one of them fails, dies or hangs."""
        self.check()
        while not self._arrived:
            self.check(TICK_SECONDS)
        return self._arrived.popleft()

    def check(self, seconds: float = 0) -> None:
        """Raise any failure that is known by now, or that becomes known within `seconds`."""
        try:
            self._take(*self._inbox.get(timeout=seconds))
            while True:
                self._take(*self._inbox.get_nowait())
        except Empty:
            self._inspect()

    def dismiss(self, farewell: Payload) -> None:
        """Tell every worker that the job is over, and hang up."""
        for link in self._links:
            link.send("stop", **farewell)
        deadline = time.monotonic() + GRACE_SECONDS
        for worker, link in enumerate(self._links):
            if worker != self._unreachable and self._recruits[worker].fate(0) is None:
                link.await_hang_up(deadline - time.monotonic())
        for link in self._links:
            link.close()

    def _post(self, worker: int, content: bytes | None) -> None:
        self._inbox.put((worker, content))

    def _take(self, worker: int, content: bytes | None) -> None:
        if content is None:
            link = self._links[worker]
            ended = "died, or its connection broke" if link.joined else f"could not connect ({link.cause})"
            raise self._lost(worker, self._recruits[worker].fate(1) or ended)
        message = decode(content)
        if message["type"] == "notice":
            log.log(message["level"], "Worker %d: %s", worker, message["text"])
        elif message["type"] == "stuck":
            raise WorkerLostError(f"{self.name(worker)} {message['text']}.")
        elif message["type"] == "failed":
            # An error about a client reads as it would with one worker. Any other is this worker's own.
            about_client = message["expected"] and worker in self._ready
            raise error_from_payload(message, "" if about_client else f"{self.name(worker)} failed: ")
        else:
            self._ready.add(worker)
            self._arrived.append((worker, message))

    def _inspect(self) -> None:
        if time.monotonic() < self._next_inspection:
            return
        self._next_inspection = time.monotonic() + TICK_SECONDS / 2
        for worker, (recruit, link) in enumerate(zip(self._recruits, self._links, strict=True)):
            if what := recruit.fate(0) or link.overdue(self._limits):
                raise self._lost(worker, what)

    def _lost(self, worker: int, what: str) -> WorkerLostError:
        self._unreachable = worker
        return WorkerLostError(f"{self.name(worker)} {what}.")
