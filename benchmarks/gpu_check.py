"""Builds, tests and times the kernels on a GPU, and trains each model's federation twice.

python -m benchmarks.gpu_check    # `make gpu-check`

Each step is a process of its own, since a failed kernel leaves a process's GPU context unusable.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import torch

from benchmarks.gpu_steps import MODELS, PRECISIONS, turn

TOTAL_SECONDS = 460
# The share of the time after which `torch.compile` is given up, so that the timings still fit.
COMPILING_SHARE = 0.75
BYTES_PER_JOB = 12 * 2**30
TESTS = [f"tests/gpu/test_{name}.py" for name in ("kernels", "models", "cuda_graphs")]
STEP = ["-m", "benchmarks.gpu_steps"]


def checks() -> dict[str, list[str]]:
    """Python's arguments for each step that is not timed."""
    steps = {"build": [*STEP, "build"], "tests": ["-m", "pytest", "-q", "-m", "gpu", *TESTS]}
    return steps | {f"{model} federation": [*STEP, "federation", "--model", model] for model in MODELS}


def timings(*options: str) -> dict[str, list[str]]:
    return {
        f"{model} in {precision}": [*STEP, "time", "--model", model, "--precision", precision, *options]
        for precision, model in product(PRECISIONS, MODELS)
    }


def run_steps(steps: Mapping[str, Sequence[str]], deadline: float, jobs: int = 1) -> dict[str, str]:
    """The outcome of each step. One that fails does not stop the others."""

    def outcome(arguments: Sequence[str]) -> str:
        if (limit := deadline - time.time()) <= 0:
            return "not started"
        try:
            failed = subprocess.run([sys.executable, *arguments], timeout=limit, check=False).returncode
        except subprocess.TimeoutExpired:
            return "out of time"
        return "failed" if failed else "passed"

    with ThreadPoolExecutor(jobs) as pool:
        return dict(zip(steps, pool.map(outcome, steps.values()), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=TOTAL_SECONDS, help="the limit for all steps")
    seconds, start = parser.parse_args().seconds, time.time()
    if not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    gpu = torch.cuda.get_device_properties()
    print(f"{gpu.name}, torch {torch.__version__}", flush=True)
    jobs = max(1, min(gpu.total_memory // BYTES_PER_JOB, (os.cpu_count() or 1) // 2))
    compiled_by = start + COMPILING_SHARE * seconds
    # `torch.compile` takes minutes on one core, so the baselines are compiled while the checks run.
    with tempfile.NamedTemporaryFile() as lock, ThreadPoolExecutor(1) as background:
        with turn(lock.name, alone=False):
            steps = timings("--lock", lock.name, "--compile-until", str(compiled_by))
            timed = background.submit(run_steps, steps, start + seconds, jobs)
            outcomes = run_steps(checks(), compiled_by)
        outcomes |= timed.result()
    for name, outcome in outcomes.items():
        print(f"{outcome:12} {name}")
    if set(outcomes.values()) != {"passed"}:
        sys.exit("If time ran out, a second run gets further with what was compiled. --seconds allows more.")


if __name__ == "__main__":
    main()
