"""Times the paper-size cases of `fedgraph bench`, and compares each with its best baseline."""

import argparse
from pathlib import Path

import torch

from fedgraph.bench.cases import select
from fedgraph.bench.files import prepare_folder, save
from fedgraph.bench.measure import OURS
from fedgraph.bench.suite import Report, run_cases
from fedgraph.bench.table import align, render
from fedgraph.errors import InputError

CASES = ["stgat/paper*", "freqmixformer/paper", "mix/n25-c64", "mix/n71-c64"]


def ratios(report: Report, case: str) -> list[str]:
    """The speed-up over the fastest baseline, and the memory kept as a share of the leanest one's."""
    ours = report.find(case, OURS)
    baselines = [row for row in report.measurements if row.case == case and row.variant != OURS]
    speedup = min(row.seconds for row in baselines) / ours.seconds
    memory = ours.saved_bytes / min(row.saved_bytes for row in baselines)
    return [f"{speedup:.2f}×", f"{memory:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="as for `fedgraph bench`")
    parser.add_argument("--clips", type=int, default=8, help="two-person clips per step")
    parser.add_argument("--seconds", type=float, default=3.0, help="how long to repeat a case")
    parser.add_argument("--out", type=Path, help="the folder for bench.json and bench.png")
    arguments = parser.parse_args()
    try:
        cases, folder = select(arguments.cases), prepare_folder(arguments.out)
        report = run_cases(cases, torch.device("cpu"), arguments.clips, arguments.seconds)
    except InputError as error:
        parser.error(str(error))
    save(report, folder)
    rows = [[case.name, *ratios(report, case.name)] for case in cases]
    print(
        render(report),
        align([["against the best baseline", "speed-up", "memory kept"], *rows], 1),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
