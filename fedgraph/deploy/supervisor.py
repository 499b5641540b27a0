"""Runs a command for as long as standard input stays open: `python supervisor.py COMMAND...`.

The system closes that pipe however its owner dies, so no proxy outlives a killed `serve`.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_GRACE_SECONDS = 8


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)

    def stop_when_input_closes() -> None:
        os.read(0, 1)
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        child.kill()

    threading.Thread(target=stop_when_input_closes, daemon=True).start()
    code = child.wait()
    # Kill the processes that the command started, too.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    sys.exit(code)


if __name__ == "__main__":
    main()
