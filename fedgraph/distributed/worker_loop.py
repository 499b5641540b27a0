"""A worker's loop, which serves one request at a time and keeps no state between them."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from fedgraph.console import log
from fedgraph.distributed.connection import WORKER, Connection, Rendezvous
from fedgraph.distributed.protocol import error_to_payload
from fedgraph.distributed.timeouts import GRACE_SECONDS, POLL_SECONDS, Stopwatch, Timeouts
from fedgraph.errors import RunError
from fedgraph.federation.payload import Payload, decode
from fedgraph.federation.runner import Request, Response

Serve = Callable[[Request], Response]


class _Stopped(BaseException):
    """Abandons the current request. It is no `Exception`, so that a method's own handlers let it pass."""


class WorkerLoop:
    """The main thread computes. A second thread checks its time limit and the coordinator's heartbeat.

    Attributes:
        client_names: For error messages. Set it in `prepare`.
    """

    def __init__(self, rendezvous: Rendezvous, timeouts: Timeouts) -> None:
        self.client_names: list[str] = []
        self._timeouts = timeouts
        self._incoming: SimpleQueue[Payload | None] = SimpleQueue()
        self._stop_message: Payload | None = None
        self._request: Request | None = None
        self._since_progress = Stopwatch()
        self._returned = threading.Event()
        self._connection = Connection(rendezvous, WORKER, self._on_message)

    def run(self, prepare: Callable[[Payload], tuple[Serve, Payload]]) -> Payload:
        """Serve until the job is over, and return the coordinator's `stop` message.

        Args:
            prepare: Takes the `start` message, and returns the request handler and the `ready` message.
        """
        watcher = threading.Thread(target=self._watch, name="fedgraph-watch", daemon=True)
        watcher.start()
        try:
            try:
                self._serve(prepare)
            except _Stopped:
                pass
            except Exception as error:
                self._request = None
                self._connection.send("failed", **error_to_payload(error))
            while self._stop_message is None:
                self._incoming.get()
            return self._stop_message
        finally:
            self._returned.set()
            watcher.join()
            self._connection.close()

    def note_progress(self) -> None:
        """Call this for every batch: a client may take any time, as long as its batches keep coming."""
        if self._stop_message is not None:
            raise _Stopped
        self._since_progress.reset()

    def _serve(self, prepare: Callable[[Payload], tuple[Serve, Payload]]) -> None:
        start = self._next_message()
        self._timeouts = Timeouts(start["timeout"])
        serve, ready = prepare(start)
        self._connection.send("ready", **ready)
        with _forwarding_notices(self._connection):
            while True:
                message = self._next_message()
                self._request = Request(**message["request"])
                response = serve(self._request)
                self._request = None
                self._connection.send("response", id=message["id"], response=vars(response))

    def _next_message(self) -> Payload:
        message = self._incoming.get()
        self.note_progress()
        assert message is not None
        return message

    def _on_message(self, content: bytes | None) -> None:
        if content is None:
            self._coordinator_lost("died, or its connection broke")
        elif (message := decode(content))["type"] == "stop":
            self._stop(message)
        else:
            self._incoming.put(message)

    def _coordinator_lost(self, problem: str) -> None:
        error = RunError(f"The coordinator {problem}. See the output of rank 0, then continue with --resume.")
        self._stop({"error": error_to_payload(error), "coordinator_lost": True})

    def _stop(self, stop_message: Payload) -> None:
        self._stop_message = self._stop_message or stop_message
        self._incoming.put(None)

    def _watch(self) -> None:
        while self._stop_message is None and not self._returned.wait(POLL_SECONDS):
            if problem := self._connection.overdue(self._timeouts):
                self._coordinator_lost(problem)
            request = self._request
            if request is not None and self._since_progress.read() > self._timeouts.step:
                self._report_stuck(request)
        if not self._returned.wait(GRACE_SECONDS):
            # The main thread is in a step that nothing can interrupt, and a worker has nothing to save.
            if self._stop_message and "error" in self._stop_message:
                print(f"Error: {self._stop_message['error']['text']}", file=sys.stderr, flush=True)
            os._exit(1)

    def _report_stuck(self, request: Request) -> None:
        self._request = None
        self._connection.send(
            "stuck",
            text=f"finished no batch of client '{self.client_names[request.client]}' in "
            f"{self._timeouts.step:g} s. If a batch really takes that long, raise it with "
            "--set worker_timeout=SECONDS",
        )


@contextmanager
def _forwarding_notices(connection: Connection) -> Iterator[None]:
    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            connection.send("notice", level=record.levelno, text=record.getMessage())

    handler = Forwarder()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
