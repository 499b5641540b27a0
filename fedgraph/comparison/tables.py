"""A comparison as tables of text, ready for any format."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedgraph.comparison.bootstrap import CONFIDENCE, Difference
from fedgraph.comparison.results import Result, Spread
from fedgraph.data.partition.clients import natural_order
from fedgraph.report.wording import megabytes

_MOST_CLIENT_COLUMNS = 8


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def text_tables(results: Sequence[Result]) -> list[TextTable]:
    tables = [_by_client(results), _overall(results), _differences(results)]
    return [table for table in tables if table.rows]


def client_names(results: Sequence[Result]) -> list[str]:
    return sorted({name for result in results for name in result.clients}, key=natural_order)


def _by_client(results: Sequence[Result]) -> TextTable:
    """The papers' table. With many clients, they become the rows."""
    clients = client_names(results)
    cells = [["Method", *clients, "Mean"]]
    for result in results:
        accuracies = (f"{100 * result.clients[c]:.1f}" if c in result.clients else "-" for c in clients)
        cells.append([result.variant, *accuracies, _points(result.mean)])
    if len(clients) > _MOST_CLIENT_COLUMNS:
        cells = [list(column) for column in zip(*cells, strict=True)]
        cells[0][0] = "Client"
    return TextTable("Accuracy by client (%)", cells[0], cells[1:])


def _overall(results: Sequence[Result]) -> TextTable:
    header = ["Method", "All clips", "Worst client", "Worst subject", "Time (s)", "Traffic (MB)"]
    rows = [
        [
            result.variant,
            *map(_points, (result.weighted, result.worst_client, result.worst_subject)),
            f"{result.seconds:,.0f}",
            megabytes(result.traffic),
        ]
        for result in results
    ]
    return TextTable("Accuracy (%) and cost per run", header, rows)


def _differences(results: Sequence[Result]) -> TextTable:
    header = ["Method", "Against", "Difference", f"{CONFIDENCE:.0%} interval", "Verdict"]
    rows = [
        [result.variant, baseline, *_difference_cells(difference)]
        for result in results
        for baseline, difference in result.differences.items()
    ]
    rows.sort(key=lambda row: row[1])
    return TextTable("Paired differences over all clips (points)", header, rows)


def _difference_cells(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["-", "-", "not scored on the same clips"]
    mean = f"{100 * difference.mean:+.1f}"
    if difference.interval is None:
        return [mean, "-", "too few subjects to tell"]
    low, high = difference.interval
    verdict = "within noise" if difference.within_noise else "better" if low > 0 else "worse"
    return [mean, f"{100 * low:+.1f} to {100 * high:+.1f}", verdict]


def _points(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    return f"{100 * spread.mean:.1f}" + (
        "" if spread.deviation is None else f" ± {100 * spread.deviation:.1f}"
    )
