"""A small process that kills a frozen torchrun rank.

The other ranks give up on it and exit, but none of them can end a process on another node, and torchrun
takes a stopped rank for a healthy one.
"""

import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fedgraph.distributed.processes import child_process
from fedgraph.distributed.stopwatch import TICK_SECONDS, Stopwatch


@contextmanager
def killed_if_frozen(seconds: float) -> Iterator[None]:
    """Within the block, this process is killed if none of its threads runs for `seconds`."""
    left = threading.Event()
    with child_process(__name__, os.getpid(), seconds) as sentinel:

        def reassure() -> None:
            assert sentinel.stdin is not None
            with suppress(BrokenPipeError):
                while not left.wait(TICK_SECONDS):
                    sentinel.stdin.write(b".")

        thread = threading.Thread(target=reassure, name="fedgraph-sentinel", daemon=True)
        thread.start()
        try:
            yield
        finally:
            left.set()
            thread.join()


def _guard(parent: int, seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    quiet = Stopwatch()
    while quiet.read() < seconds:
        if select.select([sys.stdin], [], [], TICK_SECONDS)[0]:
            if not os.read(sys.stdin.fileno(), 4096):
                return
            quiet.reset()
    if os.getppid() == parent:
        os.kill(parent, signal.SIGKILL)


if __name__ == "__main__":
    _guard(int(sys.argv[1]), float(sys.argv[2]))
