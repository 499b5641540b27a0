"""A comparison as tables of text, ready for any format."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedgraph.comparison.bootstrap import CONFIDENCE, Difference
from fedgraph.comparison.results import Result, Spread
from fedgraph.data.partition.clients import natural_order
from fedgraph.report.wording import megabytes, target_percent

_MOST_CLIENT_COLUMNS = 8
_MOST_METHOD_COLUMNS = 6


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def text_tables(results: Sequence[Result], target: float) -> list[TextTable]:
    tables = [
        _by_client(results),
        _overall(results),
        _further_metrics(results, target),
        _differences(results),
    ]
    return [table for table in tables if table.rows]


def class_tables(results: Sequence[Result]) -> list[TextTable]:
    """F1 with a row for each class. Methods beyond the width of a page go to further tables."""
    scored = [result for result in results if result.classes]
    tables = []
    for first in range(0, len(scored), _MOST_METHOD_COLUMNS):
        part = scored[first : first + _MOST_METHOD_COLUMNS]
        columns = [{name: row.f1 for name, row in result.classes.items()} for result in part]
        classes = dict.fromkeys(name for column in columns for name in column)
        rows = [[name, *(_percentage(column.get(name)) for column in columns)] for name in classes]
        title = "F1 by class (%), further methods" if first else "F1 by class (%)"
        tables.append(TextTable(title, ["Class", *(result.name for result in part)], rows))
    return tables


def client_names(results: Sequence[Result]) -> list[str]:
    return sorted({name for result in results for name in result.clients}, key=natural_order)


def _by_client(results: Sequence[Result]) -> TextTable:
    """The papers' table. With many clients, they become the rows."""
    clients = client_names(results)
    cells = [["Method", *clients, "Mean"]]
    for result in results:
        accuracies = (_percentage(result.clients.get(client)) for client in clients)
        cells.append([result.name, *accuracies, _spread(result.mean)])
    if len(clients) > _MOST_CLIENT_COLUMNS:
        cells = [list(column) for column in zip(*cells, strict=True)]
        cells[0][0] = "Client"
    return TextTable("Accuracy by client (%)", cells[0], cells[1:])


def _overall(results: Sequence[Result]) -> TextTable:
    header = ["Method", "All clips", "Worst client", "Worst subject", "Time (s)", "Traffic (MB)"]
    rows = [
        [
            result.name,
            *map(_spread, (result.weighted, result.worst_client, result.worst_subject)),
            f"{result.seconds:,.0f}",
            megabytes(result.traffic),
        ]
        for result in results
    ]
    return TextTable("Accuracy (%) and cost per run", header, rows)


def _further_metrics(results: Sequence[Result], target: float) -> TextTable:
    columns = {"Balanced accuracy": "balanced_accuracy", "Macro-F1": "macro_f1", "AUC": "auc"}
    if any(result.duplicates for result in results):
        columns["Without duplicates"] = "without_duplicates"
    rows = [
        [result.name, *(_spread(getattr(result, key)) for key in columns.values()), _rounds(result)]
        for result in results
    ]
    header = ["Method", *columns, f"Rounds to {target_percent(target)}"]
    return TextTable("Further metrics (%) and rounds to the target", header, rows)


def _rounds(result: Result) -> str:
    if result.rounds_to_target or not result.by_round:
        return _spread(result.rounds_to_target, scale=1)
    reached = sum(number is not None for number in result.target_rounds)
    return f"only {reached} of {len(result.target_rounds)} seeds" if reached else "not reached"


def _differences(results: Sequence[Result]) -> TextTable:
    header = ["Method", "Against", "Difference", f"{CONFIDENCE:.0%} interval", "Verdict"]
    names = {result.variant: result.name for result in results}
    rows = [
        [result.name, names[baseline], *_difference_cells(difference)]
        for result in results
        for baseline, difference in result.differences.items()
    ]
    rows.sort(key=lambda row: row[1])
    return TextTable("Paired differences over all clips (points)", header, rows)


def _difference_cells(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["-", "-", "not scored on the same clips"]
    interval = " to ".join(f"{100 * end:+.1f}" for end in difference.interval or ()) or "-"
    return [f"{100 * difference.mean:+.1f}", interval, difference.verdict]


def _percentage(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def _spread(spread: Spread | None, scale: float = 100) -> str:
    if spread is None:
        return "-"
    deviation = "" if spread.deviation is None else f" ± {scale * spread.deviation:.1f}"
    return f"{scale * spread.mean:.1f}{deviation}"
