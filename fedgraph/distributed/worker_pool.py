"""The coordinator's connections to its workers, and the detection of a worker that has failed."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue

from fedgraph.console import log
from fedgraph.distributed.connection import COORDINATOR, Connection, Rendezvous
from fedgraph.distributed.protocol import error_from_payload
from fedgraph.distributed.timeouts import GRACE_SECONDS, POLL_SECONDS, Stopwatch, Timeouts
from fedgraph.errors import RunError
from fedgraph.federation.payload import Payload, decode


class WorkerLostError(RunError, ConnectionError):
    """A worker died or hung."""


@dataclass(frozen=True)
class WorkerProcess:
    """How to reach one worker's process.

    Attributes:
        describe_exit: Waits up to the given seconds, and says how the process ended.
            It returns None while the process runs, and always for a torchrun rank.
    """

    rendezvous: Rendezvous
    describe_exit: Callable[[float], str | None] = lambda seconds: None


class WorkerPool:
    """Sends messages to workers by number, and receives from all of them."""

    def __init__(self, processes: Sequence[WorkerProcess], timeouts: Timeouts) -> None:
        self._processes, self._timeouts = processes, timeouts
        self._incoming: SimpleQueue[tuple[int, bytes | None]] = SimpleQueue()
        self._arrived: deque[tuple[int, Payload]] = deque()
        self._ready: set[int] = set()
        self._unreachable: int | None = None
        self._next_health_check = 0.0
        self._connections = [
            Connection(process.rendezvous, COORDINATOR, partial(self._enqueue, worker))
            for worker, process in enumerate(processes)
        ]

    def __len__(self) -> int:
        return len(self._connections)

    def name(self, worker: int) -> str:
        peer = self._connections[worker].peer
        return f"Worker {worker} ({peer})" if peer else f"Worker {worker}"

    def send(self, worker: int, kind: str, **fields: object) -> None:
        self._connections[worker].send(kind, **fields)

    def wait_until_ready(self) -> list[Payload]:
        """Each worker's `ready` message. Call it when the coordinator itself is ready."""
        waited = Stopwatch()
        while late := [worker for worker in range(len(self)) if worker not in self._ready]:
            if not all(connection.connected for connection in self._connections):
                waited.reset()  # connecting has a limit of its own
            elif waited.read() > self._timeouts.step:
                raise self._lost(
                    late[0],
                    f"was still loading its data or kernels {self._timeouts.step:g} s after rank 0 was "
                    "ready. If it really takes that long, raise the limit with --set worker_timeout=SECONDS",
                )
            self.check(POLL_SECONDS)
        messages = dict(self._arrived)
        self._arrived.clear()
        return [messages[worker] for worker in range(len(self))]

    def receive(self) -> Payload:
        """The next message from any worker. Raises as soon as one of them fails, dies or hangs."""
        self.check()
        while not self._arrived:
            self.check(POLL_SECONDS)
        return self._arrived.popleft()[1]

    def check(self, seconds: float = 0) -> None:
        """Raise any failure that is known by now, or that becomes known within `seconds`."""
        try:
            self._handle(*self._incoming.get(timeout=seconds))
            while True:
                self._handle(*self._incoming.get_nowait())
        except Empty:
            self._check_health()

    def stop(self, stop_message: Payload) -> None:
        """Tell every worker that the job is over, and disconnect."""
        for connection in self._connections:
            connection.send("stop", **stop_message)
        deadline = time.monotonic() + GRACE_SECONDS
        for worker, connection in enumerate(self._connections):
            if worker != self._unreachable and self._processes[worker].describe_exit(0) is None:
                connection.wait_for_disconnect(deadline - time.monotonic())
        for connection in self._connections:
            connection.close()

    def _enqueue(self, worker: int, content: bytes | None) -> None:
        self._incoming.put((worker, content))

    def _handle(self, worker: int, content: bytes | None) -> None:
        if content is None:
            connection = self._connections[worker]
            ended = (
                "died, or its connection broke"
                if connection.connected
                else f"could not connect ({connection.cause})"
            )
            raise self._lost(worker, self._processes[worker].describe_exit(1) or ended)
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

    def _check_health(self) -> None:
        if time.monotonic() < self._next_health_check:
            return
        self._next_health_check = time.monotonic() + POLL_SECONDS / 2
        for worker, (process, connection) in enumerate(zip(self._processes, self._connections, strict=True)):
            if problem := process.describe_exit(0) or connection.overdue(self._timeouts):
                raise self._lost(worker, problem)

    def _lost(self, worker: int, problem: str) -> WorkerLostError:
        self._unreachable = worker
        return WorkerLostError(f"{self.name(worker)} {problem}.")
