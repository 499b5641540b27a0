"""The time per client and the peak memory, with 100 clients and with 1,000."""

import argparse

from benchmarks.generated_clients import generated_clients
from benchmarks.watched_run import MIB, watched_run

COUNTS, ROUNDS = (100, 1000), 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="apfl")
    parser.add_argument("--workers", type=int, default=1)
    options = [f"--{flag}={value}" for flag, value in vars(parser.parse_args()).items()]

    times, peaks = [], []
    for count in COUNTS:
        with generated_clients(count) as data:
            run = watched_run(*data, *options, f"--rounds={ROUNDS}")
        times.append(run.summary["seconds"] / ROUNDS / count)
        peaks.append(max(run.memory))
        print(f"{count:5,} clients: {times[-1] * 1e3:.1f} ms per client and round, {peaks[-1] // MIB} MiB")
    print(f"time per client: {times[1] / times[0]:.2f} times; memory: {peaks[1] / peaks[0]:.2f} times")


if __name__ == "__main__":
    main()
