"""A proxy on loopback that passes bytes at a set rate, as a slow line would."""

import socket
import threading
import time
from contextlib import suppress
from typing import Self

from fedgraph.deploy.provisioning.folders import LOOPBACK

_PACKET = 1460


class _Direction:
    """One direction of the line, which all connections share."""

    def __init__(self, bits_per_second: float) -> None:
        self._rate, self._lock, self._free_at = bits_per_second / 8, threading.Lock(), 0.0

    def carry(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while packet := source.recv(_PACKET):
                with self._lock:
                    self._free_at = arrival = max(self._free_at, time.monotonic()) + len(packet) / self._rate
                time.sleep(max(arrival - time.monotonic(), 0))
                target.sendall(packet)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()


class SlowLine:
    """Listens at `address`, and passes each connection on to `port`."""

    def __init__(self, port: int, megabits: float) -> None:
        self._port, self._listener = port, socket.create_server((LOOPBACK, 0))
        self._up, self._down = _Direction(megabits * 1e6), _Direction(megabits * 1e6)
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection((LOOPBACK, self._port))
                except ConnectionRefusedError:
                    near.close()
                    continue
                for direction, ends in ((self._up, (near, far)), (self._down, (far, near))):
                    threading.Thread(target=direction.carry, args=ends, daemon=True).start()
