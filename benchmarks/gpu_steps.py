"""One step of `make gpu-check`, or a profile.

python -m benchmarks.gpu_steps time --model stgat --precision bf16
python -m benchmarks.gpu_steps profile --model freqmixformer
"""

import argparse
import fcntl
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

import fedgraph
from fedgraph.bench import model_cases
from fedgraph.bench.cases import Case
from fedgraph.bench.measure import OURS, Variant, Workload
from fedgraph.bench.suite import run_cases
from fedgraph.bench.table import render
from fedgraph.ops import precision as precisions
from fedgraph.ops.backend import resolve_backend

# Each model's workload, and its paper's frames.
MODELS: dict[str, tuple[Any, int]] = {
    "stgat": (model_cases.stgat, 128),
    "freqmixformer": (model_cases.freqmixformer, 64),
}
PRECISIONS = ("bf16", "tf32", "fp32")


@contextmanager
def turn(lock: str | None, *, alone: bool) -> Iterator[None]:
    """Processes prepare side by side, and each times only while no other works."""
    with tempfile.TemporaryFile() if lock is None else Path(lock).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def workload(options: argparse.Namespace, backend: str, baselines: list[str]) -> Workload:
    """The same weights and clips in every call."""
    build, frames = MODELS[options.model]
    build = partial(build, size=options.size, dtype=precisions.PRECISIONS[options.precision])
    # By default cuDNN, which the baselines use, would round to TF32 in a float32 comparison.
    cudnn: Any = torch.backends.cudnn
    cudnn.conv.fp32_precision = "tf32" if options.precision == "tf32" else "ieee"
    torch.backends.cuda.matmul.fp32_precision = cudnn.conv.fp32_precision
    torch.manual_seed(0)
    case = Case(options.model, partial(build, baselines=baselines), frames)
    return case.workload(options.clips, options.device, backend)


def compiles(variant: Variant, until: float) -> bool:
    """Compile both passes, without changing the weights."""

    def give_up(*_: object) -> None:
        raise TimeoutError("torch.compile ran out of time.")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, max(until - time.time(), 1e-3))
    try:
        torch.autograd.grad(variant.forward().sum(), variant.parameters, allow_unused=True)
    except Exception:  # torch wraps the cause in types of its own
        traceback.print_exc(limit=0)
        return False
    finally:
        signal.alarm(0)
        torch.cuda.empty_cache()
    return True


def time_model(options: argparse.Namespace) -> bool:
    """False if a baseline that was asked for is missing."""
    with turn(options.lock, alone=False):
        work = workload(options, "fused", ["compiled"] if options.compile_until else [])
        complete = not options.compile_until or compiles(work.variants["compiled"], options.compile_until)
    if not complete:
        del work.variants["compiled"]
    with turn(options.lock, alone=True):
        plain = workload(options, "reference", []).variants
        work.variants |= {name.replace(OURS, "reference"): plain[name] for name in plain if OURS in name}
        case = Case(f"{options.model}/{options.size}-{options.precision}", lambda _: work, frames=1)
        print(render(run_cases([case], options.device, options.clips, 3.0, backend="fused")), flush=True)
        del work.variants, plain
        torch.cuda.empty_cache()
    return complete


def profile(options: argparse.Namespace) -> None:
    step = workload(options, "fused", []).variants[OURS].step
    step()
    with torch.profiler.profile() as profiler:
        step()
    order = "self_device_time_total" if options.device.type == "cuda" else "self_cpu_time_total"
    print(profiler.key_averages().table(sort_by=order, row_limit=40))


def federation_repeats(device: torch.device, model: str, rounds: int = 3) -> bool:
    """The second run is made without CUDA graphs, which must change nothing."""
    digests = []
    for graphs in "10":
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, FEDGRAPH_CUDA_GRAPHS=graphs):
            result = fedgraph.run(
                method="apfl",
                dataset="demo",
                model=model,
                rounds=rounds,
                out=Path(folder) / "run",
                settings={"device": str(device), "backend": "fused", "report": False},
            )
            digests.append(result.summary["model_digest"])
    print(f"{model}: {' and '.join(digests)}", flush=True)
    return digests[0] == digests[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["build", "federation", "time", "profile"])
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--model", choices=MODELS, default="stgat")
    parser.add_argument("--size", default="paper")
    parser.add_argument("--clips", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", choices=PRECISIONS, default="bf16")
    parser.add_argument("--compile-until", type=float, help="time torch.compile, if ready by this Unix time")
    parser.add_argument("--lock", help="a file by which processes take turns")
    options = parser.parse_args()
    if options.step == "build":
        print(resolve_backend("fused", options.device))
    elif options.step == "profile":
        profile(options)
    elif options.step == "time":
        sys.exit(0 if time_model(options) else "torch.compile was not timed.")
    elif not federation_repeats(options.device, options.model, options.rounds):
        sys.exit("The two runs ended with different models.")


if __name__ == "__main__":
    main()
