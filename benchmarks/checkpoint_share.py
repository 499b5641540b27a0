"""The share of a round that goes into its checkpoint, on IRDS with clients by subject.

It counts all that storage adds: reading and writing clients' states, hashing, flushing, and deleting.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import fedgraph
from fedgraph.federation.checkpoint.writer import CheckpointWriter
from fedgraph.runs import execution

WRITER_METHODS = ("__enter__", "client_state", "keep", "keep_model", "commit", "__exit__")


class Meter:
    """Adds up the time in some functions, which may call each other."""

    def __init__(self) -> None:
        self.seconds, self._running = 0.0, False

    def timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if self._running:
                return function(*arguments)
            self._running, start = True, time.perf_counter()
            try:
                return function(*arguments)
            finally:
                self._running = False
                self.seconds += time.perf_counter() - start

        return call


def print_share(method: str, count: int, data: str | None) -> None:
    meter = Meter()
    with ExitStack() as stack:
        for owner, name in [
            (execution, "write_text"),
            *((CheckpointWriter, name) for name in WRITER_METHODS),
        ]:
            stack.enter_context(patch.object(owner, name, meter.timed(getattr(owner, name))))
        # Beside the run folders, since the system's temporary folder may be in memory.
        out = stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-", dir="."))
        options: dict[str, Any] = {"dataset": "irds", "data": data, "clients_by": "subject", "rounds": count}
        options |= {"device": "cpu", "backend": "fused", "threads": 1}
        settings = ["report=false", "defaults_version=1"]
        seconds = fedgraph.run(method=method, settings=settings, out=out, **options).summary["seconds"]
    storing, whole = meter.seconds / count, seconds / count
    print(f"{method}: {storing * 1e3:.0f} ms of a round's {whole:.2f} s, {storing / whole:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="SkeletonData.zip, unless `fedgraph data download irds` fetched it")
    parser.add_argument("--methods", default="fedavg,apfl,scaffold,local")
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    for method in arguments.methods.split(","):
        print_share(method, arguments.rounds, arguments.data)


if __name__ == "__main__":
    main()
