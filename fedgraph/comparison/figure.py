"""The figure of each method's final accuracy."""

from collections.abc import Sequence

from matplotlib.ticker import PercentFormatter

from fedgraph.comparison.results import Result
from fedgraph.report.style import COLOURS, MARKERS, Picture, drawing, name_rows, panels, rows_height

_FIGURES = {"weighted": "All clips", "worst_subject": "Worst subject"}


def accuracy_picture(results: Sequence[Result]) -> Picture:
    with drawing():
        figure, (axes,) = panels(1, height=rows_height(len(results)))
        for at, (key, name) in enumerate(_FIGURES.items()):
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
        name_rows(axes, [result.variant for result in results])
        low, high = axes.get_xlim()
        axes.set(xlabel="Accuracy", xlim=(max(low, -0.002), min(high, 1.002)))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(color="#e5e5e5")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        several = any(each.weighted and each.weighted.deviation is not None for each in results)
        caption = "Means over seeds, with one standard deviation on either side." if several else "One seed."
        return Picture.of(figure, "comparison", "Overall, and for the worst subject", caption)
