"""The kernels' speed and memory targets, on `fedgraph bench`'s cases. Exits with 1 if one is missed."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from fedgraph.bench.cases import select
from fedgraph.bench.files import prepare_folder, save
from fedgraph.bench.measure import OURS, Measurement
from fedgraph.bench.suite import Report, run_cases
from fedgraph.bench.table import align, render
from fedgraph.errors import InputError

Figure = Callable[[Measurement, list[Measurement]], float]


def speedup(ours: Measurement, baselines: list[Measurement]) -> float:
    return min(baseline.seconds for baseline in baselines) / ours.seconds


def memory_saving(ours: Measurement, baselines: list[Measurement]) -> float:
    return min(baseline.saved_bytes for baseline in baselines) / ours.saved_bytes


def share_of_peak(ours: Measurement, baselines: list[Measurement]) -> float:
    return ours.share_of_peak or 0.0


@dataclass(frozen=True)
class Target:
    case: str
    meaning: str
    figure: Figure
    least: float

    def reached(self, report: Report) -> float:
        baselines = [row for row in report.measurements if row.case == self.case and row.variant != OURS]
        return self.figure(report.find(self.case, OURS), baselines)


TARGETS = [
    Target("stgat/paper", "speed-up over eager", speedup, 3),
    Target("stgat/paper", "eager's kept memory over ours", memory_saving, 2),
    Target("stgat/paper-alone", "speed-up over eager", speedup, 4.5),
    Target("stgat/paper-rivals", "speed-up over the best rival", speedup, 1.5),
    Target("stgat/paper-bf16", "speed-up over eager under autocast", speedup, 1.5),
    Target("mix/n25-c64", "share of the FMA peak", share_of_peak, 0.65),
    Target("mix/n71-c64", "share of the FMA peak", share_of_peak, 0.65),
    Target("freqmixformer/paper", "speed-up over eager", speedup, 5),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["all"], help="as for `fedgraph bench`; by default, all")
    parser.add_argument("--clips", type=int, default=8, help="the targets are for 8")
    parser.add_argument("--seconds", type=float, default=3.0, help="how long to repeat a case")
    parser.add_argument("--out", type=Path, help="the folder for bench.json and bench.png")
    arguments = parser.parse_args()
    try:
        cases = [case for case in select(arguments.cases) if any(t.case == case.name for t in TARGETS)]
        if not cases:
            raise InputError(f"Targets are set for: {', '.join(dict.fromkeys(t.case for t in TARGETS))}.")
        folder = prepare_folder(arguments.out)
        report = run_cases(cases, torch.device("cpu"), arguments.clips, arguments.seconds)
    except InputError as error:
        parser.error(str(error))
    save(report, folder)

    reached = {t: t.reached(report) for t in TARGETS if any(t.case == case.name for case in cases)}
    rows = [
        [t.case, t.meaning, f"{t.least:.2f}", f"{figure:.2f}", "met" if figure >= t.least else "MISSED"]
        for t, figure in reached.items()
    ]
    print(render(report), align([["case", "figure", "target", "reached", ""], *rows], 2), sep="\n\n")
    sys.exit(any(figure < target.least for target, figure in reached.items()))


if __name__ == "__main__":
    main()
