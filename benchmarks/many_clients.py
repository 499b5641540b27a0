"""100 clients against 1,000, each with five generated clips, so that any cost per client shows.

Time per client may grow by 15%, and memory must stay under 4 GiB.
"""

import argparse
import shutil
import sys
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.ntu_files import body
from benchmarks.watched_run import MIB, watched_run
from fedgraph.paths import cache_dir

COUNTS, SPLITS, ROUNDS = (100, 1000), ("train",) * 4 + ("test",), 2
TARGET_RATIO, TARGET_BYTES = 1.15, 4096 * MIB


def write_clients(folder: Path, count: int) -> None:
    rows = ["path,label,subject,site,split"]
    for number, (site, (at, split)) in enumerate(product(range(count), enumerate(SPLITS))):
        np.save(folder / f"{number}.npy", body(frames=32, seed=number))
        rows.append(f"{number}.npy,class{at % 2},{split}{site},site{site},{split}")
    (folder / "clips.csv").write_text("\n".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="apfl")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--set", action="append", default=["preprocess.frames=8"], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    options = [f"--method={arguments.method}", f"--workers={arguments.workers}", f"--rounds={ROUNDS}"]
    options += ["--dataset=folder", "--layout=ntu25", *(f"--set={each}" for each in arguments.set)]

    times, peaks = [], []
    for count in COUNTS:
        # The same path each time, so that the cache keeps one store of it.
        data = cache_dir("benchmarks") / "many-clients"
        data.mkdir(parents=True, exist_ok=True)
        try:
            write_clients(data, count)
            run = watched_run(*options, "--clients-by=site", f"--data={data}")
        finally:
            shutil.rmtree(data)
        times.append(run.summary["seconds"] / ROUNDS / count)
        peaks.append(max(run.memory))
        print(f"{count:5,} clients: {times[-1] * 1e3:.1f} ms per client and round, {peaks[-1] // MIB} MiB")
    print(f"time per client: {times[1] / times[0]:.2f} times; memory: {peaks[1] / TARGET_BYTES:.0%} of 4 GiB")
    sys.exit(times[1] / times[0] > TARGET_RATIO or peaks[1] > TARGET_BYTES)


if __name__ == "__main__":
    main()
