"""Writes a comparison as Markdown, LaTeX and CSV, with users' names escaped."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tabulate import LATEX_ESCAPE_RULES, tabulate

from fedgraph.comparison.results import BASELINES, Result
from fedgraph.comparison.tables import TextTable, client_names

_ROWS_PER_PAGE = 36
# What tabulate leaves as it is. After a row's end, LaTeX would read a bare [ or * as that row's option.
_MORE_LATEX_ESCAPES = str.maketrans({"|": r"\textbar{}", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}"})


def markdown(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", _one_line(text))

    lines = [f"**{table.title}**\n\n{_laid_out(table, 'pipe', escaped)}\n" for table in tables]
    return "\n".join([*lines, *(f"- {escaped(note)}" for note in notes), ""])


def latex(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """Tables for the `booktabs` package."""

    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(LATEX_ESCAPE_RULES))

    lines = []
    for table in (part for whole in tables for part in _page_by_page(whole)):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.title)}}}"]
        lines += [_laid_out(table, "latex_booktabs", _one_line), r"\end{table}", ""]
    return "\n".join([*lines, *map(escaped, notes), ""]).translate(_MORE_LATEX_ESCAPES)


def csv_text(results: Sequence[Result], context: dict[str, Any]) -> str:
    """One row per method, with unrounded fractions. `context` gives columns that all rows share."""
    clients = client_names(results)
    rows = [_csv_row(result, clients) | context for result in results]
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for cells in ([*rows[0]], *([*row.values()] for row in rows)):
        # A spreadsheet would run text that starts like a formula.
        writer.writerow(f"'{c}" if isinstance(c, str) and re.match(r"\s*[-=+@]", c) else c for c in cells)
    return buffer.getvalue()


def _laid_out(table: TextTable, style: str, escaped: Callable[[str], str]) -> str:
    header, *rows = ([escaped(cell) for cell in row] for row in (table.header, *table.rows))
    sides = ["left", *["right"] * (len(header) - 1)]
    return tabulate(rows, header, style, disable_numparse=True, colalign=sides)


def _page_by_page(table: TextTable) -> Iterator[TextTable]:
    """LaTeX cannot break a table, so rows beyond the foot of the page would be lost."""
    for first in range(0, len(table.rows), _ROWS_PER_PAGE):
        title = f"{table.title}, continued" if first else table.title
        yield TextTable(title, table.header, table.rows[first : first + _ROWS_PER_PAGE])


def _csv_row(result: Result, clients: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = {"method": result.variant}
    row |= {f"client {name}": result.clients.get(name) for name in clients}
    for figure in ("mean", "weighted", "worst_client", "worst_subject"):
        spread = getattr(result, figure)
        row |= {figure: spread and spread.mean, f"{figure}_sd": spread and spread.deviation}
    row |= {"seconds": result.seconds, "bytes": result.traffic}
    for baseline in BASELINES:
        difference = result.differences.get(baseline)
        low, high = (difference and difference.interval) or (None, None)
        row[f"vs_{baseline}"] = difference and difference.mean
        row |= {f"vs_{baseline}_low": low, f"vs_{baseline}_high": high}
        row[f"vs_{baseline}_within_noise"] = difference and difference.within_noise
    return row


def _one_line(text: str) -> str:
    return " ".join(text.split())
