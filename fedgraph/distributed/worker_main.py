"""A local worker's program: `python -m fedgraph.distributed.worker_main STORE PARENT NUMBER`."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def main(store_file: str, parent: str, number: str) -> None:
    # Ctrl-C reaches the whole process group, and the coordinator handles it for all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        # Elsewhere a worker ends when it finds the connection closed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != int(parent):
            return
    # Imported after the signals are set up, because importing torch takes seconds.
    from fedgraph.distributed.worker import run_local_worker

    run_local_worker(store_file, int(number))


if __name__ == "__main__":
    main(*sys.argv[1:])
