"""Starts a program, such as the proxy, with a log of its own."""

import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from fedgraph.deploy import supervisor
from fedgraph.deploy.provisioning.folders import LOOPBACK
from fedgraph.errors import RunError

_LINES_QUOTED = 6


def free_ports(count: int) -> list[int]:
    """Different ports on loopback that nothing uses now."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind((LOOPBACK, 0))
        return [probe.getsockname()[1] for probe in probes]


class ChildProcess:
    """A program that runs until its `with` block is left or this process dies."""

    def __init__(
        self,
        name: str,
        command: Sequence[object],
        log_file: Path,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._name, self._log_file = name, log_file
        with log_file.open("ab") as output:
            self._read_up_to = self._log_start = output.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-I", supervisor.__file__, *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.communicate()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def output(self) -> str:
        """All that it has printed."""
        return self._read(self._log_start).decode(errors="replace")

    def new_lines(self) -> str:
        """The whole lines that it has printed since the last call."""
        lines = b"".join(self._read(self._read_up_to).rpartition(b"\n")[:2])
        self._read_up_to += len(lines)
        return lines.decode(errors="replace")

    def failure(self) -> RunError:
        last = [line for line in self.output().splitlines() if line.strip()][-_LINES_QUOTED:]
        return RunError(f"{self._name} stopped. {self._log_file} ends with:\n  " + "\n  ".join(last))

    def require_running(self) -> None:
        if self.exit_code is not None:
            raise self.failure()

    def _read(self, start: int) -> bytes:
        with self._log_file.open("rb") as file:
            file.seek(start)
            return file.read()
