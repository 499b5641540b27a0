"""What a predictor answers for a clip, for a window, and for many windows at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgraph.data.arrays import Mask
from fedgraph.data.recording import Recording


@dataclass(frozen=True)
class Prediction:
    """The answer for one clip.

    Attributes:
        probabilities: Every class's probability, the likeliest first.
        known: False if the clip is like nothing that the model was trained on. None if the model has
            no calibration, and so cannot tell.
        unknown_reason: Why it is not known, in a few words.
        seconds: The clip's length, if its frame rate is known. A window has its own times instead.
    """

    probabilities: dict[str, float]
    known: bool | None = None
    unknown_reason: str | None = None
    seconds: float | None = None

    @property
    def label(self) -> str:
        return next(iter(self.probabilities))

    @property
    def probability(self) -> float:
        return self.probabilities[self.label]


@dataclass(frozen=True)
class Interval:
    """The file's frame numbers from `start` up to but not including `end`.

    The seconds count from the file's first frame, and are None if its frame rate is unknown.
    """

    start: int
    end: int
    start_seconds: float | None
    end_seconds: float | None

    @classmethod
    def of(cls, recording: Recording, span: range) -> Self:
        """From positions in `recording.frames`."""
        frames, fps = recording.frames, recording.fps
        start, end = span.start * frames.step, span.stop * frames.step
        seconds = (round(start / fps, 3), round(end / fps, 3)) if fps else (None, None)
        return cls(frames.start + start, frames.start + end, *seconds)


@dataclass(frozen=True)
class Window:
    """An interval of a timeline. With nobody in it, there is no prediction.

    Attributes:
        labelled: Its part that takes its label. Windows may overlap, but these parts never do.
    """

    start: int
    end: int
    prediction: Prediction | None
    start_seconds: float | None = None
    end_seconds: float | None = None
    labelled: Interval | None = None


@dataclass(frozen=True)
class Scores:
    """The answers for many clips, as arrays with a row for each.

    Attributes:
        allowed: The classes that the model may answer, by index. The others have probability 0.
        probabilities: `[clips, classes]`. A clip with nobody in it has a row of NaN.
        reasons: Why each clip is unknown, or the empty string. None if the model has no calibration.
    """

    classes: Sequence[str]
    allowed: Sequence[int]
    probabilities: np.ndarray
    reasons: np.ndarray | None

    @property
    def seen(self) -> Mask:
        """Whether somebody is in each clip."""
        return ~np.isnan(self.probabilities[:, 0])

    @property
    def known(self) -> Mask:
        """False for a clip that is like nothing in training, and for one with nobody in it."""
        return self.seen if self.reasons is None else self.seen & (self.reasons == "")

    def predictions(self) -> Iterator[Prediction | None]:
        for at, (row, seen) in enumerate(zip(self.probabilities, self.seen, strict=True)):
            pairs = ((self.classes[index], float(row[index])) for index in self.allowed)
            ranked = dict(sorted(pairs, key=lambda pair: -pair[1]))
            if not seen:
                yield None
            elif self.reasons is None:
                yield Prediction(ranked)
            else:
                yield Prediction(ranked, not self.reasons[at], self.reasons[at] or None)
