"""This process's rank, network address and termination in a job that torchrun started."""

import ipaddress
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, cached_property
from itertools import count
from typing import Self

from torch import distributed
from torch.distributed import PrefixStore, Store

from fedgraph.console import log
from fedgraph.distributed.connection import LOOPBACK, Rendezvous
from fedgraph.errors import RunError

# A script may make several runs, and torchrun's store outlives each of them.
_runs_so_far = count()


@dataclass(frozen=True)
class TorchrunJob:
    """One run's view of the job. Every rank must make the same runs in the same order."""

    rank: int
    ranks: int
    local_rank: int
    local_ranks: int
    run_number: int

    @classmethod
    def of_next_run(cls) -> Self | None:
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return None
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        rank, ranks, local_rank, local_ranks = (int(os.environ[name]) for name in names)
        return cls(rank, ranks, local_rank, local_ranks, next(_runs_so_far))

    def rendezvous(self, rank: int) -> Rendezvous:
        """For the connection between `rank` and the coordinator."""
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        prefix = f"fedgraph/attempt-{attempt}/run-{self.run_number}/rank-{rank}"
        return Rendezvous(PrefixStore(prefix, _store()), self._interface)

    @cached_property
    def _interface(self) -> str:
        """Loopback on a single node. Otherwise the one that was asked for, or that leads to rank 0's node."""
        if self.local_ranks == self.ranks:
            return LOOPBACK
        if chosen := os.environ.get("GLOO_SOCKET_IFNAME"):
            return chosen.partition(",")[0]
        found = socket.getaddrinfo(
            os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"], type=socket.SOCK_DGRAM
        )
        # Both ends must pick the same family, so IPv4 goes first.
        family, kind, _, _, address = min(found, key=lambda entry: entry[0])
        if ipaddress.ip_address(address[0]).is_loopback:
            if self.rank == 0:
                log.warning(
                    "Rank 0's address, %s, is a loopback address on this node, so workers on other machines "
                    "cannot connect. Name each node's network interface, as in GLOO_SOCKET_IFNAME=eth0.",
                    os.environ["MASTER_ADDR"],
                )
            return LOOPBACK
        with socket.socket(family, kind) as probe:
            probe.connect(address)  # this picks a route, and sends nothing
            return probe.getsockname()[0]


@cache
def _store() -> Store:
    # torchrun's own store is up before any rank starts, so if it does not answer, its node has exited.
    seconds = 30 if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True" else 600
    try:
        store, _, _ = next(distributed.rendezvous("env://", timeout=timedelta(seconds=seconds)))
    except RuntimeError as error:
        address = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
        raise RunError(f"Cannot reach torchrun at {address} ({error}). See the output of rank 0.") from None
    return store


@contextmanager
def explaining_termination(check: Callable[[], None]) -> Iterator[None]:
    """When one rank fails, torchrun sends SIGTERM to the others. Turn it into an error that names the cause.

    Args:
        check: Raises that cause, if there is one.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def explain(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        cause = "torchrun ended the job."
        try:
            check()
        except ConnectionError as lost:
            # A signal may interrupt code that handles OSError, and would take this for a fault of its file.
            cause = str(lost)
        raise RunError(f"{cause} Repeat the command with --resume to continue.")

    previous = signal.signal(signal.SIGTERM, explain)
    try:
        yield
    except BaseException:
        # The error has yet to be printed. torchrun follows up with SIGKILL if this process lingers.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise
    signal.signal(signal.SIGTERM, previous)
