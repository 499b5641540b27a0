"""What a predictor answers for a clip, for a window, and for many windows at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedgraph.data.arrays import Mask


@dataclass(frozen=True)
class Prediction:
    """The answer for one clip.

    Attributes:
        probabilities: Every class's probability, the likeliest first.
        known: False if the clip is like nothing that the model was trained on.
    """

    probabilities: dict[str, float]
    known: bool = True

    @property
    def label(self) -> str:
        return next(iter(self.probabilities))

    @property
    def probability(self) -> float:
        return self.probabilities[self.label]


@dataclass(frozen=True)
class Window:
    """The frames from `start` up to but not including `end`. With nobody in them, there is no prediction."""

    start: int
    end: int
    prediction: Prediction | None


@dataclass(frozen=True)
class Scores:
    """The answers for many clips, as arrays with a row for each.

    Attributes:
        allowed: The classes that the model may answer, by index. The others have probability 0.
        probabilities: `[clips, classes]`. A clip with nobody in it has a row of NaN.
        known: False for a clip that is like nothing in training, and for one with nobody in it.
    """

    classes: Sequence[str]
    allowed: Sequence[int]
    probabilities: np.ndarray
    known: Mask

    @property
    def seen(self) -> Mask:
        """Whether somebody is in each clip."""
        return ~np.isnan(self.probabilities[:, 0])

    def predictions(self) -> Iterator[Prediction | None]:
        for row, known, seen in zip(self.probabilities, self.known, self.seen, strict=True):
            pairs = ((self.classes[index], float(row[index])) for index in self.allowed)
            yield Prediction(dict(sorted(pairs, key=lambda pair: -pair[1])), bool(known)) if seen else None
