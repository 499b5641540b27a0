"""A clock for time limits that suspending the whole job does not trip."""

import time

TICK_SECONDS = 0.2
_LONGEST_STEP_SECONDS = 2.0


class Stopwatch:
    """Counts the time during which it was being read. Read it about every `TICK_SECONDS`.

    A long gap means that this process was not watching: Ctrl-Z, a closed laptop, a suspended SLURM job.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._last_read, self._seconds = time.monotonic(), 0.0

    def read(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last_read, _LONGEST_STEP_SECONDS)
        self._last_read = now
        return self._seconds
