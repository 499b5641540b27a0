"""Prints a run's results and other tables in the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

from fedgraph.console import stdout
from fedgraph.report.wording import (
    class_sentences,
    data_caveats,
    duplicate_sentences,
    percent,
    scores_summed,
    scores_withheld,
    scoring_sentences,
)

if TYPE_CHECKING:
    from fedgraph.runs.summary import RunResult

_MOST_CLASSES = 12


def print_result(result: "RunResult") -> None:
    summary = result.summary
    _print_classes([row for row in summary.get("by_class", ()) if row["clips"]])
    if not scores_withheld(summary):
        print_table(["Client", "Train clips", "Test clips", "Accuracy", "Balanced"], _client_rows(summary))
    for sentences in (class_sentences, duplicate_sentences, scoring_sentences, data_caveats):
        for sentence in sentences(summary):
            stdout.print(sentence)
    for sentence in summary.get("privacy_statement", ()):
        stdout.print(sentence)
    stdout.print(f"backend: {summary['backend']}")
    stdout.print(f"Reached round {summary['rounds']} in {summary['seconds']:.0f} s. Saved in {result.path}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Names on the left, and figures on the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(header):
        table.add_column(heading, justify="right" if at else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    stdout.print(table, soft_wrap=False)


def _print_classes(classes: list[dict[str, Any]]) -> None:
    if len(classes) > _MOST_CLASSES:
        stdout.print(
            f"The {_MOST_CLASSES} of {len(classes)} classes with the lowest F1 (all are in summary.json)"
        )
        classes = sorted(classes, key=lambda row: row["f1"])[:_MOST_CLASSES]
    metrics = {"Precision": "precision", "Recall": "recall", "F1": "f1", "AUC": "auc"}
    rows = [
        [row["name"], str(row["clips"]), *(percent(row[key]) for key in metrics.values())] for row in classes
    ]
    if rows:
        print_table(["Class", "Test clips", *metrics], rows)


def _client_rows(summary: dict[str, Any]) -> Iterable[list[str]]:
    for row in summary["clients"]:
        scores = percent(row["accuracy"]), percent(row["balanced_accuracy"])
        yield [row["name"], str(row["train_clips"]), str(row["test_clips"]), *scores]
    accuracy = summary["accuracy"]
    scored_clips = sum(row["test_clips"] for row in summary["clients"] if row["accuracy"] is not None)
    if scores_summed(summary):
        scored_clips = sum(row["clips"] for row in summary["by_class"])
    yield []
    yield ["Mean of clients", "", "", percent(accuracy["mean"]), percent(summary["balanced_accuracy"])]
    yield ["All scored clips", "", str(scored_clips), percent(accuracy["weighted"])]
    yield ["Worst client", "", "", percent(accuracy["worst"])]
