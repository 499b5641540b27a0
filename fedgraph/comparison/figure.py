"""A comparison at a glance."""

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
            )
        name_rows(axes, [result.variant for result in results])
        axes.set_xlabel("Accuracy")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(color="#e5e5e5")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        caption = "Means over seeds. A bar spans one standard deviation on either side."
        return Picture.of(figure, "comparison", "Overall, and for the worst subject", caption)
