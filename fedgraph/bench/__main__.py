"""`python -m fedgraph.bench`: the benchmarks where the command line's packages are not installed."""

import argparse
import json
import sys

import torch

from fedgraph.bench.cases import select
from fedgraph.bench.suite import run_cases
from fedgraph.bench.table import render
from fedgraph.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fedgraph.bench", description="As `fedgraph bench`.")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--clips", type=int)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU. Use --device cpu.")
    try:
        report = run_cases(
            select(options.cases),
            torch.device(options.device),
            options.clips,
            on_case=lambda case: print(case.name, file=sys.stderr),
            backend=options.backend,
        )
    except InputError as error:
        parser.error(str(error))
    print(json.dumps(report.to_dict(), indent=2) if options.json else render(report))


if __name__ == "__main__":
    main()
