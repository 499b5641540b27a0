"""Time and memory of `fedgraph data info` on a generated MMASD of the real size, from start to exit.

The first read must take under 3 minutes and 2 GiB, and later ones under 2 seconds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mmasd_download import REAL_FRAMES, write_download

FIRST_SECONDS, LATER_SECONDS, PEAK_MIB = 180, 2, 2048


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

    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)) / f"mmasd-{arguments.frames}"
        for form, source in zip(
            ("zipped", "unzipped"), write_download(folder, arguments.frames), strict=True
        ):
            if arguments.only in (None, form):
                for which, limit in (("first", FIRST_SECONDS), ("later", LATER_SECONDS)):
                    clips, seconds, peak = read(source, Path(scratch) / "cache")
                    met = seconds < limit and peak < PEAK_MIB
                    missed |= not met
                    print(
                        f"{form:>8}, {which} read: {clips} clips, {seconds:6.2f} s, {peak:4.0f} MiB"
                        f"{'' if met else '  (over the target)'}",
                        flush=True,
                    )
    sys.exit(missed)


if __name__ == "__main__":
    main()
