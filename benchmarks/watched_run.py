"""`fedgraph run` in a process of its own, with the time and the memory that it takes."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

MIB = 2**20
_SAMPLING_SECONDS = 0.1


@dataclass(frozen=True)
class WatchedRun:
    """Memory is resident bytes, summed over the command and its workers.

    Attributes:
        seconds: From the command's start to its end. `summary["seconds"]` covers the rounds alone.
        memory: The peak in each round.
    """

    summary: dict[str, Any]
    seconds: float
    memory: list[int]


def watched_run(*options: object) -> WatchedRun:
    """A run on one thread per worker, on the fused CPU kernels, without a report."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fedgraph", "run", "--device=cpu", "--backend=fused", "--threads=1"]
        command += ["--set=report=false", f"--out={out}", *map(str, options)]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            assert run.stderr is not None
            peaks, notices = [0], []
            for line in run.stderr:
                notices.append(line)
                if line.startswith("run folder:"):  # every worker is ready
                    threading.Thread(target=_sample, args=(run, peaks), daemon=True).start()
                elif line.startswith("Round "):
                    peaks.append(0)
        seconds = time.perf_counter() - start
        if run.returncode:
            raise SystemExit("".join(notices))
        return WatchedRun(json.loads(Path(out, "summary.json").read_text()), seconds, peaks[:-1])


def _sample(run: "subprocess.Popen[str]", peaks: list[int]) -> None:
    """Keep raising the last of `peaks` to the memory in use."""
    with suppress(psutil.NoSuchProcess):
        command = psutil.Process(run.pid)
        family = [command, *command.children()]
        while run.returncode is None:
            peaks[-1] = max(peaks[-1], sum(map(_resident, family)))
            time.sleep(_SAMPLING_SECONDS)


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0
