"""The command line in real processes, forked from one that has imported torch, which takes seconds."""

import multiprocessing
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib import import_module

from fedgraph.cli.app import main
from fedgraph.distributed import coordinator

PATIENCE_SECONDS = 180

_warm = multiprocessing.get_context("forkserver")
_warm.set_forkserver_preload(
    ["pytest", "torch._dynamo", "fedgraph.cli.app", "fedgraph.cli.results", "fedgraph.api"]
)


class Command:
    """`fedgraph ARGUMENTS` in a session of its own, as a context manager that leaves no process behind.

    Args:
        before: Called in the new process first.
    """

    def __init__(self, arguments, before=None):
        self.output = ""
        self._reader, writer = _warm.Pipe(duplex=False)
        self._process = _warm.Process(target=_run, args=(arguments, dict(os.environ), writer, before))
        self._process.start()
        self.pid = self._process.pid
        writer.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if error[0] is not None or self._process.is_alive():
            self._process.kill()
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.join()
        self._reader.close()

    def wait_for(self, text):
        while text not in self.output:
            assert self._read(), f"It ended without saying '{text}':\n{self.output}"

    def finish(self):
        """Its exit code, once the output has ended. Workers share that pipe, so then they are gone too."""
        while self._read():
            pass
        self._process.join()
        return subprocess.CompletedProcess([], self._process.exitcode, self.output)

    def _read(self):
        ready, _, _ = select.select([self._reader], [], [], PATIENCE_SECONDS)
        assert ready, f"The command or one of its workers is still there:\n{self.output}"
        piece = os.read(self._reader.fileno(), 2**16)
        self.output += piece.decode(errors="replace")
        return bool(piece)


def _run(arguments, environment, output, before):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    coordinator.child_process = _forked_child
    sys.argv = ["fedgraph", *arguments]
    if before:
        before()
    main()


class _Child(multiprocessing.get_context("fork").Process):
    def wait(self, seconds):
        """As `subprocess.Popen.wait`."""
        deadline = time.monotonic() + seconds
        while self.exitcode is None:
            if time.monotonic() >= deadline:
                raise subprocess.TimeoutExpired(self.name, seconds)
            time.sleep(0.01)
        return self.exitcode


@contextmanager
def _forked_child(module, *arguments, environment=None):
    """`child_process`, without a new interpreter."""
    child = _Child(target=lambda: import_module(module).main(*map(str, arguments)))
    child.start()
    try:
        yield child
    finally:
        child.kill()
        child.join()
