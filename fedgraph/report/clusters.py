"""Figures of a clustered method's groups, and of how stable they are."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import cycle, groupby, islice

import numpy as np
from matplotlib.colors import ListedColormap

from fedgraph.report.breakdown import plot_shares
from fedgraph.report.curves import by_round_grid, plot_lines
from fedgraph.report.style import COLOURS, Picture, name_rows, panels, round_axis, rows_height
from fedgraph.report.view import RunView, Series

_MOST_NUMBERS_IN_A_ROW = 40


def cluster_pictures(view: RunView) -> Iterator[Picture]:
    memberships: dict[str, Series] = defaultdict(dict)
    for record in view.records:
        for name, cluster in record["server"].get("membership", {}).items():
            memberships[name][record["round"]] = cluster
    if memberships:
        yield _membership(view.by_client(memberships))
    if any(record["server"].get("ari") is not None for record in view.records):
        yield _stability(view)


def _membership(memberships: Mapping[str, Series]) -> Picture:
    # Clients that end together are drawn together.
    together = dict(sorted(memberships.items(), key=lambda entry: [*entry[1].values()][::-1]))
    rounds = max(max(series) for series in together.values())
    grid = by_round_grid(together, range(1, rounds + 1))
    extent = (0.5, rounds + 0.5, len(grid) - 0.5, -0.5)
    count = int(np.nanmax(grid)) + 1
    figure, (axes,) = panels(1, height=rows_height(len(together)))
    colours = ListedColormap(list(islice(cycle(COLOURS), count)))
    axes.imshow(
        grid, aspect="auto", extent=extent, cmap=colours, vmin=-0.5, vmax=count - 0.5, interpolation="none"
    )
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for row, clusters in enumerate(grid):
        for middle, cluster in _long_periods(clusters):
            axes.text(middle, row, str(cluster), ha="center", va="center", size=6, bbox=box)
    name_rows(axes, list(together))
    round_axis(axes)
    caption = "Each colour is a cluster, and is numbered where there is room. White is no cluster yet."
    return Picture.of(figure, "clusters", "Cluster membership", caption)


def _long_periods(clusters: np.ndarray) -> Iterator[tuple[float, int]]:
    """The middle round and the cluster of each unbroken period that is long enough to be labelled."""
    earlier = 0
    for cluster, period in groupby(clusters):
        rounds = len(list(period))
        if not np.isnan(cluster) and rounds * _MOST_NUMBERS_IN_A_ROW >= len(clusters):
            yield earlier + (rounds + 1) / 2, int(cluster)
        earlier += rounds


def _stability(view: RunView) -> Picture:
    figure, (left, right) = panels(2, height=3.4)
    curves = {
        "Adjusted Rand index": view.series(lambda record: record["server"].get("ari")),
        "Churn": view.series(lambda record: record["server"].get("churn")),
    }
    plot_lines(left, curves)
    left.set(
        title="Against the clustering before",
        ylim=(min(0, *curves["Adjusted Rand index"].values()) - 0.05, 1.05),
    )
    shares = _mean_transitions(view)
    plot_shares(right, shares, np.char.mod("%.2f", shares) if len(shares) <= 10 else None)
    ticks = range(0, len(shares), -(len(shares) // -10))
    right.set(title="Transitions", xlabel="To cluster", ylabel="From cluster", xticks=ticks, yticks=ticks)
    caption = (
        "An index of 1 means the same groups, and churn is the share of clients that moved. A cluster's "
        "members start each round from one model, so some stability is built in."
    )
    return Picture.of(figure, "cluster-stability", "Cluster stability", caption)


def _mean_transitions(view: RunView) -> np.ndarray:
    steps = [np.array(moves) for record in view.records if (moves := record["server"].get("transition"))]
    total = np.zeros((max((max(step.shape) for step in steps), default=1),) * 2)
    for step in steps:
        total[: step.shape[0], : step.shape[1]] += step
    return total / np.maximum(total.sum(axis=1, keepdims=True), np.finfo(float).tiny)
