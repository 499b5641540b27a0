"""The page of `fedgraph episodes`, made from what its `--json` prints."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from fedgraph.report.html import render
from fedgraph.report.style import COLOURS
from fedgraph.report.wording import clock, duration, first_frame_sentence

Values = Mapping[str, Any]

# Seconds between the marks of a time axis. The same numbers serve for frames.
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000, 360_000)
_MOST_MARKS = 7


def episodes_page(
    records: Sequence[Values], names: Mapping[str, str], model: str, cautions: Sequence[str]
) -> str:
    """One page for all recordings. `names` has a short name for each path."""
    occurring = {
        each["label"] for record in records for each in (*record["episodes"], *record.get("truth", ()))
    }
    known = [total["label"] for total in records[0]["totals"]]
    labels = [*(label for label in known if label in occurring), *sorted(occurring - {*known})]
    # Yellow is too faint for a thin bar.
    colours = dict(zip(labels, cycle(COLOURS[:-1])))
    return render(
        "episodes",
        recordings=[_Timeline(record, names[record["path"]], records) for record in records],
        colours=colours,
        never_seen=[label for label in known if label not in occurring],
        model=model,
        cautions=cautions,
        pictures=(),
    )


class _Timeline:
    """One recording on an axis that it shares with the others, in seconds or else in frames."""

    def __init__(self, record: Values, name: str, records: Sequence[Values]) -> None:
        self.record, self.name, self._fps = record, name, record["fps"]
        self.note = first_frame_sentence(record["whole"]["start"], self._fps)
        alike = [each for each in records if bool(each["fps"]) == bool(self._fps)]
        self._axis = max(
            (each["whole"]["end"] - each["whole"]["start"]) / (each["fps"] or 1) for each in alike
        )

    def of_label(self, label: str, key: str = "episodes") -> list[Values]:
        return [each for each in self.record.get(key, ()) if each["label"] == label]

    def length(self, stretches: Sequence[Values]) -> str:
        return duration(sum(each["end"] - each["start"] for each in stretches), self._fps)

    def time(self, stretch: Values, side: str) -> str:
        return clock(stretch[f"{side}_seconds"]) if self._fps else f"frame {stretch[side]}"

    def place(self, stretch: Values) -> str:
        """Where a stretch lies along the axis, in CSS."""
        scale = 100 / self._axis / (self._fps or 1)
        left, width = stretch["start"] - self.record["whole"]["start"], stretch["end"] - stretch["start"]
        return f"left:{left * scale:.3f}%;width:{width * scale:.3f}%"

    def marks(self) -> list[tuple[float, str]]:
        """The percentage along the axis, and the text, of each mark."""
        step = next((step for step in _STEPS if self._axis / step <= _MOST_MARKS), _STEPS[-1])
        first = self.record["whole"]["start"]
        return [
            (round(100 * at / self._axis, 3), clock(at, 0) if self._fps else str(first + at))
            for at in range(0, int(0.97 * self._axis) + 1, step)
        ]
