"""The local socket between a relay, which Flower starts, and the `serve` or `join` that does the work.

Flower starts a new process for every message at a site. A relay imports no torch, so that is quick.
"""

import os
import socket
from collections.abc import Mapping
from multiprocessing.connection import Connection

SOCKET_VARIABLE = "FEDGRAPH_RELAY"


def listen(environment: Mapping[str, str]) -> socket.socket:
    """The socket that relays in `environment` connect to. Only its owner can access its folder."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(environment[SOCKET_VARIABLE])
    listener.listen()
    return listener


def accept(listener: socket.socket, seconds: float) -> Connection | None:
    listener.settimeout(seconds)
    try:
        accepted, _ = listener.accept()
    except TimeoutError:
        return None
    accepted.setblocking(True)
    return Connection(accepted.detach())


def connect() -> Connection:
    with socket.socket(socket.AF_UNIX) as own:
        own.connect(os.environ[SOCKET_VARIABLE])
        return Connection(own.detach())
