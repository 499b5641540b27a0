"""Runs benchmark cases and collects their report. Only torch and PyG are needed."""

import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from fedgraph.bench.cases import Case
from fedgraph.bench.measure import Measurement, measure
from fedgraph.errors import InputError
from fedgraph.ops.backend import fallback_reason, resolve_backend
from fedgraph.ops.cpu import fma_peak
from fedgraph.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Report:
    """What was measured, and on what.

    Attributes:
        peak_gflops: The best float32 rate of fused multiply-adds that a probe reached between the cases.
            None on a GPU, and without the kernels, which hold the probe.
    """

    hardware: str
    threads: int
    versions: dict[str, str]
    backend: str
    fallback_reason: str | None
    clips: int
    peak_gflops: float | None
    measurements: list[Measurement]

    def find(self, case: str, variant: str) -> Measurement:
        return next(row for row in self.measurements if (row.case, row.variant) == (case, variant))

    def growth(self) -> list[dict[str, Any]]:
        """How many times longer a step takes with ten times the frames, and with ten times the batch."""
        seconds = {(row.case, row.variant): row.seconds for row in self.measurements}
        rows = []
        for (case, variant), base in seconds.items():
            stem, _, axis = case.rpartition("/")
            grown = {name: seconds.get((f"{stem}/{name}", variant)) for name in ("frames", "batch")}
            if axis == "base" and all(grown.values()):
                ratios = {name: time / base for name, time in grown.items() if time}
                rows.append({"model": stem.removeprefix("growth/"), "variant": variant, **ratios})
        return rows

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self), "growth": self.growth()}


def run_cases(
    cases: Sequence[Case],
    device: torch.device,
    clips: int | None = None,
    seconds: float = 1.0,
    on_case: Callable[[Case], None] = lambda case: None,
    backend: str = "auto",
) -> Report:
    """Time each case for about `seconds`, at `clips` clips a step: by default 8, or 32 on a GPU."""
    if clips is None:
        clips = 32 if device.type == "cuda" else 8
    if clips < 1:
        raise InputError(f"--clips must be at least 1, not {clips}.")
    resolved = resolve_backend(backend, device)
    measurements, peaks = [], []
    for case in cases:
        on_case(case)
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(0)
            measurements += measure(case.name, case.workload(clips, device, backend), device, seconds)
        if resolved == "fused-cpu":
            peaks.append(fma_peak())
    peak = max(peaks, default=None)
    return Report(
        hardware=_hardware(device),
        threads=torch.get_num_threads(),
        versions={"fedgraph": __version__, "torch": str(torch.__version__)},
        backend=resolved,
        fallback_reason=fallback_reason(device) if backend == "auto" else None,
        clips=clips,
        peak_gflops=peak,
        measurements=[_with_share(row, peak) for row in measurements],
    )


def _with_share(row: Measurement, peak: float | None) -> Measurement:
    if peak is None or row.gflops is None or row.precision != "float32":
        return row
    return replace(row, share_of_peak=row.gflops / peak)


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    name = named[1] if named else platform.processor() or platform.machine()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
