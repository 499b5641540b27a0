"""Accidents that befall a process at a chosen one of its changes to the file system."""

import os
import resource
import signal
import sys
from itertools import count

STRUCK = "The accident happens now."
ACCIDENTS = ("kill", "ctrl-c", "death in mid-write", "full disk")

_OTHER_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link"}
_ROOM_BYTES = 100


def arrange(accident, moment=1, path=""):
    """Strike just before change number `moment` to a file whose path contains `path`."""
    process, changes = os.getpid(), count(1)
    only_writes = accident in ("death in mid-write", "full disk")

    def watch(event, details):
        writes = event == "open" and details[1] is not None and details[2] & os.O_CREAT
        change = writes or (event in _OTHER_CHANGES and not only_writes)
        if change and os.getpid() == process and path in str(details[0]) and next(changes) == moment:
            print(STRUCK, flush=True)
            _strike(accident)

    sys.addaudithook(watch)


def _strike(accident):
    if accident == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif accident == "ctrl-c":
        os.killpg(0, signal.SIGINT)
    else:
        # From now on the system takes the first bytes of a file, then fails the write or ends the process.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_ROOM_BYTES, _ROOM_BYTES))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN if accident == "full disk" else signal.SIG_DFL)
