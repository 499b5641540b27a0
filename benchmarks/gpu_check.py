"""Builds, tests and times the kernels on a GPU, and trains one federation twice.

python -m benchmarks.gpu_check    # `make gpu-check`

Each step is a process of its own, since a failed kernel leaves a process's GPU context unusable.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import product

import torch

from benchmarks.gpu_steps import MODELS, PRECISIONS

TOTAL_SECONDS = 460
STEP_SECONDS = 180
TESTS = [f"tests/gpu/test_{name}.py" for name in ("kernels", "models", "cuda_graphs")]


def plan() -> dict[str, list[str]]:
    """Python's arguments for each step. The compiled baselines are slowest to make, so they come last."""
    step = ["-m", "benchmarks.gpu_steps"]
    steps = {
        "build": [*step, "build"],
        "tests": ["-m", "pytest", "-q", "-m", "gpu", *TESTS],
        "federation": [*step, "federation"],
    }
    steps |= {f"{model} against eager": [*step, "time", "--model", model] for model in MODELS}
    for precision, model in product(PRECISIONS, MODELS):
        options = ["--model", model, "--precision", precision, "--compiled"]
        steps[f"{model} against torch.compile, {precision}"] = [*step, "time", *options]
    return steps


def run_steps(steps: Mapping[str, Sequence[str]], total: float, each: float) -> dict[str, str]:
    """The outcome of each step. One that fails or takes too long does not stop the others."""
    deadline, outcomes = time.monotonic() + total, {}
    for name, arguments in steps.items():
        print(f"== {name}", flush=True)
        limit = min(each, deadline - time.monotonic())
        if limit <= 0:
            outcomes[name] = "not started"
            continue
        try:
            failed = subprocess.run([sys.executable, *arguments], timeout=limit, check=False).returncode
            outcomes[name] = "failed" if failed else "passed"
        except subprocess.TimeoutExpired:
            outcomes[name] = "out of time"
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=TOTAL_SECONDS, help="the limit for all steps")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    outcomes = run_steps(plan(), options.seconds, STEP_SECONDS * options.seconds / TOTAL_SECONDS)
    for name, outcome in outcomes.items():
        print(f"{outcome:12} {name}")
    if {"out of time", "not started"} & set(outcomes.values()):
        print("What was compiled is kept, so a second run gets further. --seconds allows more time.")
    sys.exit(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    main()
