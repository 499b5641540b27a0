"""Starts a Python module as a child process, and describes how it ended."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def child_process(
    module: str, *arguments: object, environment: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module for the length of a block.

    Unlike `multiprocessing`, this does not run the caller's script again, so it needs no `__main__` guard.
    """
    import_path = os.pathsep.join(entry or "." for entry in sys.path)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdin=subprocess.PIPE,
        bufsize=0,
        env={**(environment or {}), **os.environ, "PYTHONPATH": import_path},
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def describe_exit(process: "subprocess.Popen[bytes]", seconds: float) -> str | None:
    """How a process ended, or None if it is still running after `seconds`."""
    try:
        code = process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    if code >= 0:
        return f"exited with code {code}"
    hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
    return f"died of signal {-code} ({signal.strsignal(-code)}){hint}"
