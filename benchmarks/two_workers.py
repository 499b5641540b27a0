"""Two single-thread workers against one, on IRDS with clients by subject."""

import argparse
import statistics

from benchmarks.watched_run import watched_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="SkeletonData.zip, unless `fedgraph data download irds` fetched it")
    parser.add_argument("--method", default="fedavg")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    options = ["--dataset=irds", "--clients-by=subject", f"--method={arguments.method}"]
    options += [f"--rounds={arguments.rounds}", *(["--data", arguments.data] if arguments.data else [])]

    ratios = []
    for _ in range(arguments.repeats):
        one, two = (watched_run(*options, f"--workers={workers}") for workers in (1, 2))
        if one.summary["model_digest"] != two.summary["model_digest"]:
            raise SystemExit("The two runs gave different models.")
        ratios.append(one.summary["seconds"] / two.summary["seconds"])
        print(
            f"rounds {one.summary['seconds']:.1f} s / {two.summary['seconds']:.1f} s = {ratios[-1]:.2f}; "
            f"with start-up {one.seconds:.1f} s / {two.seconds:.1f} s = {one.seconds / two.seconds:.2f}"
        )
    print(f"median {statistics.median(ratios):.2f} times as fast")


if __name__ == "__main__":
    main()
