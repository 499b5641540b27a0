"""Training steps and whole rounds on the CPU, with this checkout and another that take turns.

python -m benchmarks.cpu_speed --against OTHER_CHECKOUT --irds SkeletonData.zip

Both sides run release 0.1.0's models and recipes, on the cores that this command may use.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.mmasd_download import write_download

# The model, its size and the layout, then the clips, persons and frames of a batch.
STEPS = {
    "freqmixformer-tiny": ("FreqMixFormer", "tiny", "romp71", 16, 2, 32),
    "stgat-tiny": ("STGAT", "tiny", "ntu25", 16, 1, 16),
    "freqmixformer-paper": ("FreqMixFormer", "paper", "ntu25", 8, 2, 64),
}
ROUNDS = {"apfl-mmasd": ("apfl", "mmasd"), "fedavg-irds": ("fedavg", "irds")}
# What a run tells glibc, so that the steps' memory is handled as in a run.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
# OpenMP's threads spin for a moment after a step, and must not slow the other side's.
_PAUSE_SECONDS = 0.03

#: Does the work once, and returns its seconds and its loss.
Turn = Callable[[], tuple[float, float]]


@contextmanager
def steps(checkout: Path, case: Sequence[object]) -> Iterator[Turn]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("timed_steps.py")), *map(str, case)]
    environment = {**os.environ, **_ALLOCATOR, "PYTHONPATH": str(checkout)}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:

        def step() -> tuple[float, float]:
            assert process.stdin
            assert process.stdout
            time.sleep(_PAUSE_SECONDS)
            print(file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise SystemExit(f"{checkout} could not take a step.")
            seconds, loss = map(float, line.split())
            return seconds, loss

        step()
        yield step


@contextmanager
def rounds(checkout: Path, method: str, dataset: str, data: Path, count: int) -> Iterator[Turn]:
    """A turn is a run. Its seconds are its rounds' mean, without start-up, and its loss is the first's."""

    def run() -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as scratch:
            # A configuration that names a format but no defaults means the release's, in every version.
            (config := Path(scratch, "release.yaml")).write_text("{format_version: 1, report: false}")
            options = {"config": config, "method": method, "dataset": dataset, "data": data, "rounds": count}
            options |= {"device": "cpu", "backend": "fused", "out": (out := Path(scratch, "run"))}
            command = [sys.executable, "-m", "fedgraph", "run", *(f"--{k}={v}" for k, v in options.items())]
            done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{checkout} could not run {method} on {dataset}:\n{done.stderr}")
            first = json.loads((out / "metrics.jsonl").read_text().splitlines()[0])
            loss = statistics.mean(client["loss"] for client in first["train"].values())
            return json.loads((out / "summary.json").read_text())["seconds"] / count, loss

    yield run


def compare(name: str, ours: Turn, theirs: Turn, seconds: float) -> str:
    """The medians and their ratio, from turns that go on for `seconds`. Both sides must get the same loss."""
    end, pairs = time.monotonic() + seconds, [(ours(), theirs())]
    (_, our_loss), (_, their_loss) = pairs[0]
    if not math.isclose(our_loss, their_loss, rel_tol=0.01):
        raise SystemExit(f"{name}: the losses are {our_loss} and {their_loss}, so the work differs.")
    while time.monotonic() < end:
        pairs.append((ours(), theirs()))
    now, before = (statistics.median(turn[0] for turn in side) for side in zip(*pairs, strict=True))
    return f"{name:20} {now:7.3f} s against {before:7.3f} s: {before / now:4.2f}× ({len(pairs)} turns each)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default, all of {', '.join([*STEPS, *ROUNDS])}")
    parser.add_argument("--against", type=Path, required=True, help="a checkout of another version")
    parser.add_argument("--irds", type=Path, help="SkeletonData.zip")
    parser.add_argument("--mmasd", type=Path, help="a folder that keeps the generated download")
    parser.add_argument("--mmasd-frames", type=int, default=60_000, help="the real download has 311,080")
    parser.add_argument("--rounds", type=int, default=2, help="rounds in each run")
    parser.add_argument("--seconds", type=float, default=20, help="how long to repeat each case")
    arguments = parser.parse_args()
    cases = arguments.cases or [*STEPS, *ROUNDS]
    if unknown := [name for name in cases if name not in STEPS | ROUNDS]:
        parser.error(f"There is no case {unknown[0]}. Choose from {', '.join([*STEPS, *ROUNDS])}.")
    if "fedavg-irds" in cases and arguments.irds is None:
        parser.error("fedavg-irds needs --irds.")
    checkouts = Path(__file__).resolve().parents[1], arguments.against.resolve()
    if not (checkouts[1] / "fedgraph").is_dir():
        parser.error(f"{checkouts[1]} is not a checkout of fedgraph. Make one with `git worktree add`.")

    for name in cases:
        with ExitStack() as stack:
            if name in STEPS:
                sides = [steps(checkout, STEPS[name]) for checkout in checkouts]
            else:
                (method, dataset), data = ROUNDS[name], arguments.irds
                if dataset == "mmasd":
                    folder = arguments.mmasd or Path(stack.enter_context(tempfile.TemporaryDirectory()))
                    data, _ = write_download(folder, arguments.mmasd_frames)
                sides = [
                    rounds(each, method, dataset, data.resolve(), arguments.rounds) for each in checkouts
                ]
            ours, theirs = map(stack.enter_context, sides)
            print(compare(name, ours, theirs, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
