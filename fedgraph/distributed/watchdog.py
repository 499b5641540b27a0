"""A small process that kills a frozen torchrun rank.

The other ranks give up on it and exit, but none of them can end a process on another node, and torchrun
takes a stopped rank for a healthy one.
"""

import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fedgraph.distributed.child_process import child_process
from fedgraph.distributed.timeouts import GRACE_SECONDS, POLL_SECONDS, Stopwatch, Timeouts
from fedgraph.periodic import repeating


@contextmanager
def killed_if_frozen(timeouts: Timeouts) -> Iterator[None]:
    """Within the block, this process is killed if no thread of it runs until the others have given up."""
    with child_process(__name__, os.getpid(), timeouts.heartbeat + GRACE_SECONDS) as watchdog:

        def send_heartbeat() -> None:
            assert watchdog.stdin is not None
            with suppress(BrokenPipeError):
                watchdog.stdin.write(b".")

        with repeating(send_heartbeat, POLL_SECONDS, "fedgraph-watchdog"):
            yield


def _watch(parent: int, seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    since_heartbeat = Stopwatch()
    while since_heartbeat.read() < seconds:
        if select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            if not os.read(sys.stdin.fileno(), 4096):
                return
            since_heartbeat.reset()
    if os.getppid() == parent:
        os.kill(parent, signal.SIGKILL)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), float(sys.argv[2]))
