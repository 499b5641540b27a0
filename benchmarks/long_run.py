"""Whether memory grows in a long run: the peak in each tenth of 200 rounds of four clients."""

import argparse

from benchmarks.generated_clients import generated_clients
from benchmarks.watched_run import MIB, watched_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="apfl")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    options = (f"--{flag}={value}" for flag, value in vars(arguments).items())
    with generated_clients(4) as data:
        memory = watched_run(*data, *options).memory

    tenth = max(len(memory) // 10, 1)
    peaks = [max(memory[start : start + tenth]) for start in range(0, len(memory), tenth)]
    print(f"peak MiB in each {tenth} rounds:", *(peak // MIB for peak in peaks))
    print(f"last / second: {peaks[-1] / peaks[1]:.3f}")


if __name__ == "__main__":
    main()
