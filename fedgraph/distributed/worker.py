"""A worker: it serves requests one at a time, and keeps nothing between them."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from fedgraph.console import log
from fedgraph.distributed.link import WORKER, Link, MeetingPoint
from fedgraph.distributed.protocol import GRACE_SECONDS, Limits, error_to_payload
from fedgraph.distributed.stopwatch import TICK_SECONDS, Stopwatch
from fedgraph.errors import RunError
from fedgraph.federation.payload import Payload, decode
from fedgraph.federation.runner import Request, Response

Serve = Callable[[Request], Response]


class _JobOver(BaseException):
    """Leaves a request half done. It is no `Exception`, so that a method's own handlers let it pass."""


class Worker:
    """The main thread computes. A second one watches it and the coordinator.

    Attributes:
        client_names: For messages. Set it while preparing.
    """

    def __init__(self, place: MeetingPoint, limits: Limits) -> None:
        self.client_names: list[str] = []
        self._limits = limits
        self._inbox: SimpleQueue[Payload | None] = SimpleQueue()
        self._farewell: Payload | None = None
        self._request: Request | None = None
        self._since_progress = Stopwatch()
        self._returned = threading.Event()
        self._link = Link(place, WORKER, self._take)

    def work(self, prepare: Callable[[Payload], tuple[Serve, Payload]]) -> Payload:
        """Serve until the job is over, and return the coordinator's `stop` message.

        Args:
            prepare: From the `start` message, makes what serves requests and the `ready` message.
        """
        watcher = threading.Thread(target=self._watch, name="fedgraph-watch", daemon=True)
        watcher.start()
        try:
            try:
                self._serve(prepare)
            except _JobOver:
                pass
            except Exception as error:
                self._request = None
                self._link.send("failed", **error_to_payload(error))
            while self._farewell is None:
                self._inbox.get()
            return self._farewell
        finally:
            self._returned.set()
            watcher.join()
            self._link.close()

    def note_progress(self) -> None:
        """Call this for every batch: a client may take any time, as long as its batches keep coming."""
        if self._farewell is not None:
            raise _JobOver
        self._since_progress.reset()

    def _serve(self, prepare: Callable[[Payload], tuple[Serve, Payload]]) -> None:
        start = self._next_message()
        self._limits = Limits(start["timeout"])
        serve, ready = prepare(start)
        self._link.send("ready", **ready)
        with _forwarding_notices(self._link):
            while True:
                message = self._next_message()
                self._request = Request(**message["request"])
                response = serve(self._request)
                self._request = None
                self._link.send("response", ticket=message["ticket"], response=vars(response))

    def _next_message(self) -> Payload:
        message = self._inbox.get()
        self.note_progress()
        assert message is not None
        return message

    def _take(self, content: bytes | None) -> None:
        if content is None:
            self._give_up("died, or its connection broke")
        elif (message := decode(content))["type"] == "stop":
            self._end(message)
        else:
            self._inbox.put(message)

    def _give_up(self, what: str) -> None:
        error = RunError(f"The coordinator {what}. See the output of rank 0, then continue with --resume.")
        self._end({"error": error_to_payload(error), "unannounced": True})

    def _end(self, farewell: Payload) -> None:
        self._farewell = self._farewell or farewell
        self._inbox.put(None)

    def _watch(self) -> None:
        while self._farewell is None and not self._returned.wait(TICK_SECONDS):
            if what := self._link.overdue(self._limits):
                self._give_up(what)
            request = self._request
            if request is not None and self._since_progress.read() > self._limits.step:
                self._report_stuck(request)
        if not self._returned.wait(GRACE_SECONDS):
            # The main thread is in a step that nothing can interrupt, and a worker has nothing to save.
            if self._farewell and "error" in self._farewell:
                print(f"Error: {self._farewell['error']['text']}", file=sys.stderr, flush=True)
            os._exit(1)

    def _report_stuck(self, request: Request) -> None:
        self._request = None
        self._link.send(
            "stuck",
            text=f"finished no batch of client '{self.client_names[request.client]}' in "
            f"{self._limits.step:g} s. If a batch really takes that long, raise it with "
            "--set worker_timeout=SECONDS",
        )


@contextmanager
def _forwarding_notices(link: Link) -> Iterator[None]:
    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            link.send("notice", level=record.levelno, text=record.getMessage())

    handler = Forwarder()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
