"""The figures of a comparison: each method's final accuracy, and its accuracy by round."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from fedgraph.comparison.results import Result
from fedgraph.report.curves import plot_lines
from fedgraph.report.style import COLOURS, GREY, MARKERS, Picture, name_rows, panels, rows_height
from fedgraph.report.wording import target_percent

_METRICS = {"weighted": "All clips", "worst_subject": "Worst subject"}
_MOST_BANDS = 8


def accuracy_picture(results: Sequence[Result]) -> Picture:
    figure, (axes,) = panels(1, height=rows_height(len(results)))
    for at, (key, name) in enumerate(_METRICS.items()):
        spreads = {row: spread for row, each in enumerate(results) if (spread := getattr(each, key))}
        axes.errorbar(
            [spread.mean for spread in spreads.values()],
            [row + 0.2 * at - 0.1 for row in spreads],
            xerr=[spread.deviation or 0 for spread in spreads.values()],
            fmt=MARKERS[at],
            color=COLOURS[at],
            label=name,
            zorder=3,
        )
    name_rows(axes, [result.name for result in results])
    low, high = axes.get_xlim()
    axes.set(xlabel="Accuracy", xlim=(max(low, -0.002), min(high, 1.002)))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="#e5e5e5")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    several = _has_deviations(results)
    caption = "Means over seeds, with one standard deviation on either side." if several else "One seed."
    return Picture.of(figure, "comparison", "Overall, and for the worst subject", caption, pdf=True)


def rounds_picture(results: Sequence[Result], target: float) -> Picture:
    figure, (axes,) = panels(1, height=max(4, rows_height(len(results)) - 0.6))
    curves = {each.name: {at: spread.mean for at, spread in each.by_round.items()} for each in results}
    lines = plot_lines(axes, curves, outside=True)
    caption = "Means over seeds" if _has_deviations(results) else "One seed"
    if _has_deviations(results) and len(results) <= _MOST_BANDS:
        caption += ", in a band of one standard deviation on either side"
        for result, line in zip(results, lines, strict=True):
            rounds, means = np.asarray(line.get_data())
            deviations = np.array([spread.deviation or 0 for spread in result.by_round.values()])
            axes.fill_between(
                rounds, means - deviations, means + deviations, color=line.get_color(), alpha=0.15, lw=0
            )
    axes.axhline(target, color=GREY, linestyle=":", zorder=1)
    axes.set(ylabel="Accuracy over all clips", ylim=(0, min(axes.get_ylim()[1], 1.02)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    caption += f". The grey, dotted line is the target of {target_percent(target)}."
    return Picture.of(figure, "comparison-rounds", "Accuracy by round", caption, pdf=True)


def _has_deviations(results: Sequence[Result]) -> bool:
    return any(each.weighted and each.weighted.deviation is not None for each in results)
