"""A run's result, as the terminal shows it."""

from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

from fedgraph.console import stdout

if TYPE_CHECKING:
    from fedgraph.runs.summary import RunResult


def print_result(result: "RunResult") -> None:
    summary = result.summary
    stdout.print(_client_table(summary), soft_wrap=False)
    for sentence in _caveats(summary):
        stdout.print(sentence)
    stdout.print(f"backend: {summary['backend']}")
    stdout.print(f"Reached round {summary['rounds']} in {summary['seconds']:.0f} s. Saved in {result.path}")


def _client_table(summary: dict[str, Any]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("Client", overflow="fold")
    for heading in ("Train clips", "Test clips", "Accuracy", "Balanced"):
        table.add_column(heading, justify="right")
    for row in summary["clients"]:
        scores = _percent(row["accuracy"]), _percent(row["balanced_accuracy"])
        table.add_row(row["name"], str(row["train_clips"]), str(row["test_clips"]), *scores)
    accuracy = summary["accuracy"]
    scored_clips = sum(row["test_clips"] for row in summary["clients"] if row["accuracy"] is not None)
    table.add_row()
    table.add_row(
        "Mean of clients", "", "", _percent(accuracy["mean"]), _percent(summary["balanced_accuracy"])
    )
    table.add_row("All scored clips", "", str(scored_clips), _percent(accuracy["weighted"]))
    table.add_row("Worst client", "", "", _percent(accuracy["worst"]))
    return table


def _caveats(summary: dict[str, Any]) -> list[str]:
    """Which model was scored on whom."""
    tested = [row for row in summary["clients"] if row["test_clips"]]
    sentences = []
    if any(row["train_clips"] for row in tested):
        sentences.append(f"Each client is scored with {summary['scored_with']}.")
    if not all(row["train_clips"] for row in tested):
        sentences.append(f"Clients that never trained are scored with {summary['unseen_scored_with']}.")
    held_out = "validation clips, taken from the training subjects" if summary["validation"] else "test clips"
    sentences.append(f"Figures are from the last round, on the {held_out} (split: {summary['split']}).")
    if summary["split"] == "random":
        sentences.append("A random split puts the same subjects in training and test, which flatters.")
    if summary["own_classes"]:
        sentences.append("Each client chose only among the classes that it trains on.")
    if summary["synthetic"]:
        sentences.append("The data is synthetic, so these figures say nothing about real recordings.")
    return sentences


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"
