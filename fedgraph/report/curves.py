"""Figures of values by round."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fedgraph.report.style import COLOURS, MARKERS, Picture, label, name_rows, panels, round_axis, rows_height
from fedgraph.report.view import Record, RunView, Series

_MOST_LINES = 7


def curve_pictures(view: RunView) -> Iterator[Picture]:
    yield _accuracy_and_loss(view)
    if accuracies := view.client_series(lambda record: (record["test"] or {}).get("clients", {}), "accuracy"):
        yield Picture.of(
            _by_client(accuracies, "Accuracy", percent=True),
            "client-accuracy",
            "Each client's accuracy",
            "On that client's held-out clips, after each round's aggregation.",
        )
    if alphas := view.client_series(lambda record: record["train"], "alpha"):
        yield Picture.of(
            _by_client(alphas, "α", percent=False),
            "alpha",
            "How personal each client's model is",
            "α is the share of the client's private model in its mixture. At 0 it uses the global model.",
        )


def plot_lines(axes: Axes, curves: Mapping[str, Series], outside: bool = False) -> None:
    """Curves that differ in marker as well as in colour, with a legend if there are several."""
    lines = []
    for at, series in enumerate(curves.values()):
        colour, marker = COLOURS[at % len(COLOURS)], MARKERS[at % len(MARKERS)]
        every = max(len(series) // 15, 1)
        lines += axes.plot([*series], [*series.values()], color=colour, marker=marker, ms=4, markevery=every)
    round_axis(axes)
    axes.grid(axis="y", color="#e5e5e5")
    if len(curves) > 1 or outside:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
        legend = axes.legend(lines, ["name"] * len(lines), **place)
        # Set afterwards, since matplotlib hides a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), curves, strict=True):
            text.set_text(label(name))


def _accuracy_and_loss(view: RunView) -> Picture:
    def accuracy(key: str) -> Series:
        return view.series(lambda record: record["test"] and record["test"]["accuracy"][key])

    figure, (left, right) = panels(2, height=3.2)
    names = {"weighted": "All clips", "mean": "Mean of clients", "worst": "Worst client"}
    plot_lines(left, {name: accuracy(key) for key, name in names.items()})
    left.set(title="Held-out accuracy", ylim=(0, 1.02))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    held_out = view.series(lambda record: record["test"] and record["test"]["loss"])
    plot_lines(right, {"Held-out": held_out, "Training": view.series(_training_loss)})
    right.set(title="Loss", ylim=(0, None))
    caption = "The training loss is the mean over the clients that trained in the round."
    return Picture.of(figure, "accuracy-and-loss", "Accuracy and loss by round", caption)


def _training_loss(record: Record) -> float | None:
    losses = [row["loss"] for row in record["train"].values() if "loss" in row]
    return fmean(losses) if losses else None


def _by_client(curves: Mapping[str, Series], quantity: str, percent: bool) -> Figure:
    """Lines for a few clients, and a heat map with a row each for many."""
    if len(curves) <= _MOST_LINES:
        figure, (axes,) = panels(1, height=3.2)
        plot_lines(axes, curves, outside=True)
        axes.set(ylabel=quantity, ylim=(0, 1.02 if percent else None))
        scale = axes.yaxis
    else:
        figure, (axes,) = panels(1, height=rows_height(len(curves)))
        grid, extent = by_round_grid(curves)
        top = 1 if percent else None
        image = axes.imshow(grid, aspect="auto", extent=extent, vmin=0, vmax=top, interpolation="none")
        name_rows(axes, list(curves))
        round_axis(axes)
        scale = figure.colorbar(image, label=quantity, shrink=min(1, 3 / figure.get_figheight())).ax.yaxis
    if percent:
        scale.set_major_formatter(PercentFormatter(1))
    return figure


def by_round_grid(curves: Mapping[str, Series]) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """A row per curve and a column per round, with NaN where there is no value; and its `imshow` extent."""
    rounds = max(max(series) for series in curves.values())
    grid = np.array([[series.get(at + 1, np.nan) for at in range(rounds)] for series in curves.values()])
    return grid, (0.5, rounds + 0.5, len(curves) - 0.5, -0.5)
