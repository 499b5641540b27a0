"""Writes a comparison as Markdown, LaTeX and CSV, with users' names escaped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, fields
from typing import Any

from tabulate import LATEX_ESCAPE_RULES, tabulate

from fedgraph.comparison.results import DEFAULT_BASELINES, Result
from fedgraph.comparison.tables import TextTable, client_names
from fedgraph.report.markdown import markdown_text
from fedgraph.runs.class_metrics import ClassMetrics
from fedgraph.spreadsheet import csv_text

_ROWS_PER_PAGE = 36
# What tabulate leaves as it is. After a row's end, LaTeX would read a bare [ or * as that row's option.
_MORE_LATEX_ESCAPES = str.maketrans({"|": r"\textbar{}", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}"})


def markdown(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    lines = [f"**{table.title}**\n\n{_laid_out(table, 'pipe', markdown_text)}\n" for table in tables]
    return "\n".join([*lines, *(f"- {markdown_text(note)}" for note in notes), ""])


def latex(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """Tables for the `booktabs` package."""

    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(LATEX_ESCAPE_RULES))

    lines = []
    for table in (part for whole in tables for part in _page_by_page(whole)):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.title)}}}"]
        lines += [_laid_out(table, "latex_booktabs", _one_line), r"\end{table}", ""]
    return "\n".join([*lines, *map(escaped, notes), ""]).translate(_MORE_LATEX_ESCAPES)


def results_csv(results: Sequence[Result], context: dict[str, Any]) -> str:
    """One row per method, with unrounded fractions. `context` gives columns that all rows share."""
    clients = client_names(results)
    chosen = [other for result in results for other in result.differences if other not in DEFAULT_BASELINES]
    rows = [_csv_row(result, clients, context, chosen) for result in results]
    return csv_text([rows[0].keys(), *(row.values() for row in rows)])


def classes_csv(results: Sequence[Result]) -> str:
    """One row per method and class, with means over seeds."""
    header = ["method", "class", *(field.name for field in fields(ClassMetrics))]
    rows = [
        [result.variant, name, *astuple(metrics)]
        for result in results
        for name, metrics in result.classes.items()
    ]
    return csv_text([header, *rows])


def _laid_out(table: TextTable, style: str, escaped: Callable[[str], str]) -> str:
    header, *rows = ([escaped(cell) for cell in row] for row in (table.header, *table.rows))
    sides = ["left", *["right"] * (len(header) - 1)]
    return tabulate(rows, header, style, disable_numparse=True, colalign=sides)


def _page_by_page(table: TextTable) -> Iterator[TextTable]:
    """LaTeX cannot break a table, so rows beyond the foot of the page would be lost."""
    for first in range(0, len(table.rows), _ROWS_PER_PAGE):
        title = f"{table.title}, continued" if first else table.title
        yield TextTable(title, table.header, table.rows[first : first + _ROWS_PER_PAGE])


def _csv_row(
    result: Result, clients: Sequence[str], context: dict[str, Any], chosen_baselines: Sequence[str]
) -> dict[str, Any]:
    # New columns go at the end, so that a program that counts columns keeps working.
    return {
        "method": result.variant,
        **{f"client {name}": result.clients.get(name) for name in clients},
        **_spread_cells(result, ("mean", "weighted", "worst_client", "worst_subject")),
        "seconds": result.seconds,
        "bytes": result.traffic,
        **_difference_cells(result, DEFAULT_BASELINES),
        **context,
        "name": result.name,
        **_spread_cells(result, ("balanced_accuracy", "macro_f1", "auc", "rounds_to_target")),
        "duplicates_across_split": result.duplicates,
        **_spread_cells(result, ("without_duplicates",)),
        **_difference_cells(result, chosen_baselines),
        **{
            f"vs_{baseline}_verdict": (difference := result.differences.get(baseline)) and difference.verdict
            for baseline in (*DEFAULT_BASELINES, *chosen_baselines)
        },
    }


def _spread_cells(result: Result, metrics: Sequence[str]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for metric in metrics:
        spread = getattr(result, metric)
        cells |= {metric: spread and spread.mean, f"{metric}_sd": spread and spread.deviation}
    return cells


def _difference_cells(result: Result, baselines: Sequence[str]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for baseline in baselines:
        difference = result.differences.get(baseline)
        low, high = (difference and difference.interval) or (None, None)
        cells[f"vs_{baseline}"] = difference and difference.mean
        cells |= {f"vs_{baseline}_low": low, f"vs_{baseline}_high": high}
        cells[f"vs_{baseline}_within_noise"] = difference and difference.within_noise
    return cells


def _one_line(text: str) -> str:
    return " ".join(text.split())
