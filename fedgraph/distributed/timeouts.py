"""The time limits after which a process counts as hung, and the clock that measures them."""

import time
from dataclasses import dataclass

#: How often a waiting process checks its limits.
POLL_SECONDS = 0.2
#: After the job, how long a process waits for the other side to disconnect, or for its own batch to end.
GRACE_SECONDS = 5.0
_LONGEST_GAP_SECONDS = 2.0


@dataclass(frozen=True)
class Timeouts:
    """All limits, in seconds.

    Attributes:
        step: To finish a batch, or to be ready once rank 0 is. This is the config key `worker_timeout`.
    """

    step: float

    @property
    def heartbeat(self) -> float:
        """To send anything at all. A thread sends two heartbeats a second, however long a step takes."""
        return min(self.step, 30.0)

    @property
    def connect(self) -> float:
        """To start, import torch and connect."""
        return max(self.step, 120.0)


class Stopwatch:
    """Measures time, leaving out periods in which this process was suspended.

    Read it about every `POLL_SECONDS`. A long gap between readings is taken for a suspension, such as Ctrl-Z,
    a closed laptop or a suspended SLURM job, and must not count against the other processes.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._last_read, self._seconds = time.monotonic(), 0.0

    def read(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last_read, _LONGEST_GAP_SECONDS)
        self._last_read = now
        return self._seconds
