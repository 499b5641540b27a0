"""A two-way connection between the coordinator and one worker: a Gloo group of two.

With one group per worker, a failure can be traced to its worker, and a slow worker delays no other.
"""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Any

import torch
from torch.distributed import ProcessGroupGloo, Store

from fedgraph.distributed.timeouts import GRACE_SECONDS, POLL_SECONDS, Stopwatch, Timeouts
from fedgraph.federation.payload import Payload, encode

COORDINATOR, WORKER = 0, 1
LOOPBACK = "127.0.0.1"

_HEARTBEAT_SECONDS = 0.5
# Each piece counts as a heartbeat, so that a large model on a slow network does not time out.
_PIECE_BYTES = 4 * 2**20
_CONNECT_TIMEOUT = timedelta(seconds=30)
# Gloo's own limit would count time spent suspended, so `Connection.overdue` is used instead.
_NO_LIMIT = timedelta(days=365)
_DATA_TAG, _UNUSED_TAG = 0, 1


@dataclass(frozen=True)
class Rendezvous:
    """What one end needs to connect to the other.

    Attributes:
        store: Shared by the two ends, which exchange their addresses through it.
        interface: This end's address, or the name of its network interface.
    """

    store: Store
    interface: str = LOOPBACK


class Connection:
    """Connects, sends and receives on threads of its own, so that no call blocks.

    Args:
        side: `COORDINATOR` or `WORKER`.
        deliver: Called with each encoded message, and once with None when the connection has ended.

    Attributes:
        peer: The other end's process and host, once it has started.
        cause: What the transport said when the connection ended.
    """

    def __init__(self, rendezvous: Rendezvous, side: int, deliver: Callable[[bytes | None], None]) -> None:
        self.peer: str | None = None
        self.cause = ""
        self._rendezvous, self._side, self._deliver = rendezvous, side, deliver
        self._group: Any = None  # a ProcessGroupGloo, whose type stub lacks `send` and `recv`
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        self._since_heard = Stopwatch()
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read, name="fedgraph-connection", daemon=True)
        self._writer = threading.Thread(target=self._write, name="fedgraph-connection", daemon=True)
        self._reader.start()

    @property
    def connected(self) -> bool:
        return self._group is not None

    def send(self, kind: str, **fields: object) -> None:
        message: Payload = {"type": kind, **fields}
        self._outgoing.put(encode(message))

    def overdue(self, timeouts: Timeouts) -> str | None:
        """What the other end has failed to do in time, if anything. Ask about every `POLL_SECONDS`."""
        silent = self._since_heard.read()
        if not self.connected:
            return f"did not join within {timeouts.connect:g} s" if silent > timeouts.connect else None
        return f"gave no sign of life for {timeouts.heartbeat:g} s" if silent > timeouts.heartbeat else None

    def wait_for_disconnect(self, seconds: float) -> None:
        """Give the other end time to read what was sent, which closing could discard."""
        self._reader.join(max(seconds, 0))

    def close(self) -> None:
        self._closing.set()
        self._outgoing.put(None)
        self._abort()
        for thread in (self._reader, self._writer):
            if thread.is_alive():
                thread.join(GRACE_SECONDS)

    def _abort(self) -> None:
        """Gloo cannot cancel an operation, but one that times out closes the connection for them all."""
        if self._group is not None:
            with suppress(RuntimeError):
                self._group.recv([torch.empty(1)], 1 - self._side, _UNUSED_TAG).wait(timedelta(seconds=0.001))

    def _read(self) -> None:
        try:
            self._connect()
            while not self._closing.is_set():
                if size := int(self._receive(torch.empty(1, dtype=torch.int64))):
                    content = torch.empty(size, dtype=torch.uint8)
                    for piece in content.split(_PIECE_BYTES):
                        self._receive(piece)
                    self._deliver(content.numpy().tobytes())
        except RuntimeError as error:
            self.cause = str(error).partition("\n")[0]
        finally:
            self._deliver(None)

    def _connect(self) -> None:
        store = self._rendezvous.store
        store.set(f"process-{self._side}", f"pid {os.getpid()} on {socket.gethostname()}")
        # Polled, since a blocking wait could not be ended, and would hold up other users of the store.
        while not store.check([f"process-{1 - self._side}"]):
            if self._closing.wait(POLL_SECONDS / 2):
                return
        self.peer = store.get(f"process-{1 - self._side}").decode()
        # The public constructor takes no address. It listens on the one that the host name resolves to, which
        # would expose local workers to the network, unless GLOO_SOCKET_IFNAME names an interface. Setting
        # that variable would also move the process groups of the program that called us.
        options = ProcessGroupGloo._Options()  # type: ignore[attr-defined]
        options._devices = [_device(self._rendezvous.interface)]
        options._timeout, options._threads = _CONNECT_TIMEOUT, 1
        group = ProcessGroupGloo(store, self._side, 2, options)
        self._since_heard.reset()
        self._group = group
        self._writer.start()

    def _write(self) -> None:
        with suppress(RuntimeError):  # the reader reports a lost connection
            while (content := self._next_to_send()) is not None:
                self._transmit(torch.tensor([len(content)]))
                for start in range(0, len(content), _PIECE_BYTES):
                    piece = bytearray(memoryview(content)[start : start + _PIECE_BYTES])
                    self._transmit(torch.frombuffer(piece, dtype=torch.uint8))

    def _next_to_send(self) -> bytes | None:
        """An empty message is a heartbeat."""
        try:
            return self._outgoing.get(timeout=_HEARTBEAT_SECONDS)
        except Empty:
            return b""

    def _transmit(self, tensor: torch.Tensor) -> None:
        self._group.send([tensor], 1 - self._side, _DATA_TAG).wait(_NO_LIMIT)

    def _receive(self, tensor: torch.Tensor) -> torch.Tensor:
        self._group.recv([tensor], 1 - self._side, _DATA_TAG).wait(_NO_LIMIT)
        self._since_heard.reset()
        return tensor


def _device(interface: str) -> "ProcessGroupGloo.Device":
    if any(name == interface for _, name in socket.if_nameindex()):
        return ProcessGroupGloo.create_device(interface=interface)
    return ProcessGroupGloo.create_device(hostname=interface)
