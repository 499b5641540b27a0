"""Time and memory of `fedgraph data info` on a generated MMASD of the real size, from start to exit."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mmasd_download import REAL_FRAMES, write_download


def read(source: Path, cache: Path) -> tuple[int, float, float]:
    """The clips that a new process finds, its seconds, and its peak memory in MiB."""
    command = [sys.executable, "-m", "fedgraph", "data", "info", "--json", "--dataset", "mmasd", "--data"]
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        environment = {**os.environ, "FEDGRAPH_CACHE": str(cache)}
        process = subprocess.Popen([*command, str(source)], stdout=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return (
            json.load(output)["clips"],
            seconds,
            usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=REAL_FRAMES)
    parser.add_argument("--folder", type=Path, help="keep the generated files (2.5 GB) here, and reuse them")
    parser.add_argument("--only", choices=["zipped", "unzipped"])
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)) / f"mmasd-{arguments.frames}"
        for form, source in zip(
            ("zipped", "unzipped"), write_download(folder, arguments.frames), strict=True
        ):
            if arguments.only in (None, form):
                for which in ("first", "later"):
                    clips, seconds, peak = read(source, Path(scratch) / "cache")
                    print(
                        f"{form:>8}, {which} read: {clips} clips, {seconds:6.2f} s, {peak:4.0f} MiB",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
