"""Figures of confusion between classes, accuracy by subject, and traffic."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import PercentFormatter

from fedgraph.report.curves import plot_lines
from fedgraph.report.style import COLOURS, Picture, label, name_rows, panels, rows_height
from fedgraph.report.view import RunView, Series
from fedgraph.report.wording import counted

_MOST_CLIENT_MATRICES = 6
_MOST_COUNTED_CLASSES = 27


def breakdown_pictures(view: RunView) -> Iterator[Picture]:
    confusions = view.matrices("confusion")
    if confusions:
        yield _confusion(np.sum(list(confusions.values()), axis=0), view.classes)
    if 1 < len(confusions) <= _MOST_CLIENT_MATRICES:
        yield _client_confusions(confusions, view.classes)
    if hits := view.subject_hits():
        yield _subjects(hits)


def traffic_pictures(view: RunView) -> Iterator[Picture]:
    def cumulative(direction: str) -> Series:
        by_round = view.series(
            lambda record: sum(row[direction] for kind in record["bytes"].values() for row in kind.values())
        )
        return dict(zip(by_round, np.cumsum([*by_round.values()]) / 1e6, strict=True))

    if any(record["bytes"] for record in view.records):
        figure, (axes,) = panels(1, height=2.8)
        curves = {"Sent by clients": cumulative("sent"), "Received by clients": cumulative("received")}
        plot_lines(axes, curves, outside=True)
        axes.set(ylabel="Megabytes so far", ylim=(0, None))
        caption = "The tensors in all messages, scoring included. The table above has each client's share."
        yield Picture.of(figure, "traffic", "Traffic", caption)


def plot_shares(axes: Axes, shares: np.ndarray, texts: np.ndarray | None, size: float = 8) -> AxesImage:
    """A heat map of fractions, with `texts` in the cells that are not empty."""
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    for row, column in np.argwhere(shares > 0) if texts is not None else ():
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, texts[row, column], ha="center", va="center", color=colour, size=size)  # type: ignore[index]
    return image


def _plot_confusion(axes: Axes, confusion: np.ndarray, counts: bool, size: float = 8) -> AxesImage:
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    axes.set_xlabel("Predicted class")
    return plot_shares(axes, shares, confusion.astype(str) if counts else None, size)


def _confusion(confusion: np.ndarray, classes: Sequence[str]) -> Picture:
    few = len(classes) <= _MOST_COUNTED_CLASSES
    figure, (axes,) = panels(1, height=min(2 + 0.3 * len(classes), 7) if few else rows_height(len(classes)))
    image = _plot_confusion(axes, confusion, counts=few)
    axes.set(aspect="equal" if few else "auto", ylabel="True class")
    name_rows(axes, [f"{name} {at}" for at, name in enumerate(classes)])
    axes.set_xticks(range(0, len(classes), 1 if few else 10))
    shrink = min(1, 3 / figure.get_figheight())
    figure.colorbar(image, format=PercentFormatter(1), label="Share of the true class", shrink=shrink)
    caption = "All clients' held-out clips. A class has the same number as a row and as a column."
    return Picture.of(figure, "confusion", "Which classes are confused", caption)


def _client_confusions(confusions: Mapping[str, np.ndarray], classes: Sequence[str]) -> Picture:
    figure, all_axes = panels(len(confusions), height=3.2, columns=min(len(confusions), 3))
    for axes, (name, confusion) in zip(all_axes, confusions.items(), strict=True):
        _plot_confusion(axes, confusion, counts=len(classes) <= 12, size=7)
        ticks = range(0, len(classes), -(len(classes) // -12))
        axes.set(title=label(name), xticks=ticks, yticks=ticks, ylabel="True class")
    return Picture.of(figure, "client-confusion", "Confusion by client", "Classes are numbered as above.")


def _subjects(hits: Mapping[str, Sequence[bool]]) -> Picture:
    worst_first = sorted(hits, key=lambda subject: (fmean(hits[subject]), subject))
    figure, (axes,) = panels(1, height=rows_height(len(hits)))
    bars = axes.barh(range(len(hits)), [fmean(hits[subject]) for subject in worst_first], color=COLOURS[0])
    notes = [f"{fmean(hits[name]):.0%} of {counted(len(hits[name]), 'clip')}" for name in worst_first]
    axes.bar_label(bars, notes, padding=3, fontsize=8 if len(hits) <= 30 else 7)
    name_rows(axes, worst_first)
    axes.set(xlim=(0, 1.17), xticks=np.linspace(0, 1, 6), xlabel="Accuracy")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = "Worst first. A good mean can hide a person for whom the model does not work."
    return Picture.of(figure, "subjects", "Accuracy by subject", caption)
