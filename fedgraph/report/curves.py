"""Figures of values by round."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, product
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from fedgraph.config.schema import TrainConfig
from fedgraph.federation.metrics import ALL_SITES
from fedgraph.report.style import (
    COLOURS,
    LINE_STYLES,
    MARKERS,
    Picture,
    label,
    name_rows,
    panels,
    round_axis,
    rows_height,
)
from fedgraph.report.view import Record, RunView, Series
from fedgraph.report.wording import scores_withheld

_MOST_LINES = 7
_MOST_TICKS = 20


def curve_pictures(view: RunView) -> Iterator[Picture]:
    if not scores_withheld(view.summary):
        yield _accuracy_and_loss(view)
    accuracies = view.client_series(lambda record: (record["test"] or {}).get("clients", {}), "accuracy")
    if accuracies and ALL_SITES not in accuracies:
        yield Picture.of(
            client_figure(accuracies, "Accuracy", percent=True),
            "client-accuracy",
            "Each client's accuracy",
            "On that client's held-out clips, after the aggregation of each scored round.",
        )
    if alphas := view.client_series(lambda record: record["train"], "alpha"):
        yield Picture.of(
            client_figure(alphas, "α", percent=False),
            "alpha",
            "How personal each client's model is",
            "α is the share of the client's private model in its mixture. At 0 it uses the global model.",
        )


def plot_lines(axes: Axes, curves: Mapping[str, Series], outside: bool = False) -> list[Line2D]:
    """Curves that differ in marker as well as in colour, with a legend if there are several."""
    lines = []
    styles = cycle(product(LINE_STYLES, zip(COLOURS, MARKERS, strict=True)))
    for series, (dashes, (colour, marker)) in zip(curves.values(), styles, strict=False):
        every = max(len(series) // 15, 1)
        lines += axes.plot(
            [*series],
            [*series.values()],
            color=colour,
            linestyle=dashes,
            marker=marker,
            ms=4,
            markevery=every,
        )
    round_axis(axes)
    axes.grid(axis="y", color="#e5e5e5")
    if len(curves) > 1 or outside:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
        legend = axes.legend(lines, ["name"] * len(lines), **place)
        # Set afterwards, since matplotlib hides a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), curves, strict=True):
            text.set_text(label(name))
    return lines


def _accuracy_and_loss(view: RunView) -> Picture:
    def accuracy(key: str) -> Series:
        return view.series(lambda record: record["test"] and record["test"]["accuracy"][key])

    figure, (left, right) = panels(2, height=3.2)
    names = {"weighted": "All clips", "mean": "Mean of clients", "worst": "Worst client"}
    plot_lines(left, {name: series for key, name in names.items() if (series := accuracy(key))})
    left.set(title="Held-out accuracy", ylim=(0, 1.02))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    held_out = view.series(lambda record: record["test"] and record["test"]["loss"])
    losses = {"Held-out": held_out, "Training": view.series(_training_loss)}
    plot_lines(right, {name: series for name, series in losses.items() if series})
    right.set(title="Loss", ylim=(0, 1.05 * right.get_ylim()[1]))
    caption = "The training loss is the mean over the clients that trained in the round."
    if not losses["Training"]:
        caption = "On the held-out clips. The clients reported no training loss."
    elif additions := _loss_additions(view.train):
        caption += f" It includes {additions}, unlike the held-out loss, so it can be the higher of the two."
    return Picture.of(figure, "accuracy-and-loss", "Accuracy and loss by round", caption)


def _loss_additions(train: TrainConfig) -> str:
    used = {
        f"label smoothing of {train.label_smoothing:g}": train.label_smoothing,
        "mixup": train.mixup,
        "class weights": train.class_weights != "none",
    }
    return " and ".join(name for name, amount in used.items() if amount)


def _training_loss(record: Record) -> float | None:
    losses = [row["loss"] for row in record["train"].values() if "loss" in row]
    return fmean(losses) if losses else None


def client_figure(curves: Mapping[str, Series], quantity: str, percent: bool) -> Figure:
    """Lines for a few clients, and a heat map with a row each for many."""
    if len(curves) <= _MOST_LINES:
        figure, (axes,) = panels(1, height=3.2)
        plot_lines(axes, curves, outside=True)
        axes.set(ylabel=quantity, ylim=(0, 1.02 if percent else None))
        scale = axes.yaxis
    else:
        figure, (axes,) = panels(1, height=rows_height(len(curves)))
        rounds = sorted({number for series in curves.values() for number in series})
        grid = by_round_grid(curves, rounds)
        image = axes.imshow(grid, aspect="auto", vmin=0, vmax=1 if percent else None, interpolation="none")
        name_rows(axes, list(curves))
        _label_columns(axes, rounds)
        scale = figure.colorbar(image, label=quantity, shrink=min(1, 3 / figure.get_figheight())).ax.yaxis
    if percent:
        scale.set_major_formatter(PercentFormatter(1))
    return figure


def by_round_grid(curves: Mapping[str, Series], rounds: Sequence[int]) -> np.ndarray:
    """A row per curve and a column for each of `rounds`, with NaN where there is no value."""
    return np.array([[series.get(number, np.nan) for number in rounds] for series in curves.values()])


def _label_columns(axes: Axes, rounds: Sequence[int]) -> None:
    step = math.ceil(len(rounds) / _MOST_TICKS)
    columns = range(step - 1, len(rounds), step)
    axes.set_xticks(columns, [str(rounds[at]) for at in columns])
    axes.set_xlabel("Round")
