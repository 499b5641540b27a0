"""Draws a benchmark report as bar charts."""

from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fedgraph.bench.measure import OURS
from fedgraph.bench.suite import Report
from fedgraph.bench.table import conditions

_COLOURS = {
    "eager": "#999999",
    "reference": "#cccccc",
    "channels-last": "#e69f00",
    "compiled": "#cc79a7",
    OURS: "#0072b2",
}
_GAP_BETWEEN_CASES = 0.7


def plot(report: Report, path: Path) -> None:
    """Draw each variant's speed-up, arithmetic rate and kept memory, as a PNG file."""
    rows = report.measurements
    positions: list[float] = []
    labels, kept = {}, []
    for index, (case, group) in enumerate(groupby(rows, key=lambda row: row.case)):
        variants = list(group)
        first = len(positions) + index * _GAP_BETWEEN_CASES
        positions += [first + offset for offset in range(len(variants))]
        labels[case] = first + (len(variants) - 1) / 2
        kept += [100 * row.saved_bytes / variants[0].saved_bytes for row in variants]

    figure = Figure(figsize=(12, 1.8 + 0.17 * positions[-1]), layout="constrained")
    panels = {
        "Speed-up over the baseline": ([row.speedup for row in rows], "{:.1f}×"),
        "GFLOP/s": ([row.gflops or 0 for row in rows], "{:.0f}"),
        "Memory kept for backward, % of the baseline's": (kept, "{:.0f}"),
    }
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, (values, style)) in zip(all_axes, panels.items(), strict=True):
        bars = axes.barh(positions, values, height=0.9, color=[_COLOURS[row.variant] for row in rows])
        axes.bar_label(
            bars, [style.format(value) if value else "" for value in values], padding=2, fontsize=8
        )
        axes.set_xlabel(title)
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[0].set_yticks(list(labels.values()), list(labels))
    all_axes[0].set_ylim(positions[-1] + 1, -1)
    legend: list = [
        Patch(color=_COLOURS[name], label=name) for name in dict.fromkeys(r.variant for r in rows)
    ]
    if report.peak_gflops:
        peak = all_axes[1].axvline(report.peak_gflops, color="black", linestyle=":", label="float32 FMA peak")
        legend.append(peak)
    figure.legend(handles=legend, loc="outside lower center", ncols=len(legend), frameon=False)
    figure.suptitle(f"Forward and backward\n{conditions(report)}", fontsize=10)
    figure.savefig(path, format="png", dpi=110)
