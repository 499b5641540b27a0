"""Lays out a benchmark report as plain text."""

from collections.abc import Sequence
from itertools import groupby

from fedgraph.bench.cases import GROWTH
from fedgraph.bench.suite import Report

_COLUMNS = ["case", "variant", "ms", "spread", "speed-up", "GFLOP/s", "of peak", "kept MiB", "error"]


def conditions(report: Report) -> str:
    """The hardware and settings, in one line."""
    parts = [report.hardware, f"{report.threads} thread(s)", f"torch {report.versions['torch']}"]
    parts += [f"backend {report.backend}", f"{report.clips} two-person clip(s)"]
    if report.peak_gflops:
        parts.append(f"FMA peak {report.peak_gflops:.0f} GFLOP/s")
    return ", ".join(parts)


def render(report: Report) -> str:
    rows = [_COLUMNS]
    for case, measurements in groupby(report.measurements, key=lambda row: row.case):
        rows += [
            [
                "" if index else case,
                row.variant,
                f"{1000 * row.seconds:.1f}",
                f"{row.spread:.0%}",
                f"{row.speedup:.2f}×",
                "-" if row.gflops is None else f"{row.gflops:.0f}",
                "-" if row.share_of_peak is None else f"{row.share_of_peak:.0%}",
                f"{row.saved_bytes / 2**20:.1f}",
                f"{row.error:.0e}" if index else "-",
            ]
            for index, row in enumerate(measurements)
        ]
    sections = [conditions(report), align(rows, text_columns=2)]
    if growth := report.growth():
        rows = [["time grows by", "variant", f"{GROWTH}× the frames", f"{GROWTH}× the batch"]]
        rows += [[g["model"], g["variant"], f"{g['frames']:.1f}×", f"{g['batch']:.1f}×"] for g in growth]
        sections.append(align(rows, text_columns=2))
    return "\n\n".join(sections)


def align(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """Columns of text to the left, and after them columns of numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * text_columns + ">" * (len(widths) - text_columns)
    lines = (
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
