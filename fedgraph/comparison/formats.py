"""Markdown, LaTeX and CSV. In each, a client's or a method's name stays plain text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from fedgraph.comparison.results import BASELINES, Result
from fedgraph.comparison.tables import TextTable, client_names

_ROWS_PER_PAGE = 36
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # Braced, since after a row's end these would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


def markdown(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", _one_line(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    lines = []
    for table in tables:
        rule = "|---|" + "---:|" * (len(table.header) - 1)
        lines += [f"**{table.title}**", "", line(table.header), rule, *map(line, table.rows), ""]
    return "\n".join([*lines, *(f"- {escaped(note)}" for note in notes), ""])


def latex(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """Tables for the `booktabs` package."""

    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in _one_line(text))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = []
    for table in (part for whole in tables for part in _page_by_page(whole)):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.title)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", line(table.header)]
        lines += [r"\midrule", *map(line, table.rows), r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([*lines, *map(escaped, notes), ""])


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
