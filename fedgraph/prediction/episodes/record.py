"""What was found in one recording."""

from dataclasses import dataclass

from fedgraph.prediction.results import Interval


@dataclass(frozen=True)
class Episode(Interval):
    """One occurrence of an activity. `probability` is the mean over its frames."""

    label: str
    probability: float


@dataclass(frozen=True)
class Total:
    """How often an activity occurred, and for how long in all."""

    label: str
    count: int
    frames: int
    seconds: float | None


@dataclass(frozen=True)
class Record:
    """A recording's episodes. They overlap neither each other nor the other stretches.

    Attributes:
        whole: All of the recording.
        unknown: Where it is like nothing that the model was trained on.
        nobody: Where nobody is in view.
        totals: One for each activity that the model knows.
    """

    path: str
    fps: float | None
    whole: Interval
    episodes: list[Episode]
    unknown: list[Interval]
    nobody: list[Interval]
    totals: list[Total]
