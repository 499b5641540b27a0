"""The heat map of each client's number of clips in each class."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedgraph.report.style import label, name_rows, rows_height

_MAX_CELLS_NUMBERED = 600


def class_counts_figure(
    counts: dict[str, np.ndarray], clients: Sequence[str], classes: Sequence[str], title: str
) -> Figure:
    """A panel for each (clients, classes) matrix in `counts`, under its key. An empty cell is white."""
    is_numbered = len(clients) * len(classes) <= _MAX_CELLS_NUMBERED and len(classes) <= 40
    width = max(3 + len(classes) * (0.36 if is_numbered else 0.13), 7)
    figure = Figure(figsize=(width, 1.2 + len(counts) * (rows_height(len(clients)) - 0.6)), dpi=110)
    panels = figure.subplots(len(counts), 1, sharex=True, squeeze=False)[:, 0]
    most = max(int(matrix.max()) for matrix in counts.values())
    for axes, (name, matrix) in zip(panels, counts.items(), strict=True):
        # The scale starts below zero, so that a single clip is not white too.
        image = axes.imshow(np.ma.masked_equal(matrix, 0), "Blues", vmin=-most / 5, vmax=most, aspect="auto")
        axes.set_title(name)
        name_rows(axes, clients)
        for row, column in np.argwhere(matrix) if is_numbered else ():
            colour = "white" if matrix[row, column] > most / 2 else "black"
            axes.text(column, row, matrix[row, column], ha="center", va="center", fontsize=8, color=colour)
    names = [label(name) for name in classes]
    size = 9 if is_numbered else 7
    panels[-1].set_xticks(
        range(len(names)), names, rotation=50, ha="right", rotation_mode="anchor", fontsize=size
    )
    if not is_numbered:
        figure.colorbar(image, ax=panels, label="Clips", ticks=MaxNLocator(integer=True)).ax.set_ylim(
            bottom=0
        )
    figure.suptitle(title)
    return figure
