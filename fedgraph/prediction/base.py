"""Reads clips as a run did, and turns a model's answers into predictions. It needs no torch."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fedgraph.console import log, progress_bar
from fedgraph.data.arrays import Floats
from fedgraph.data.body.descriptors import describe_clips
from fedgraph.data.checks.bodies import check_clip
from fedgraph.data.checks.limbs import check_limbs
from fedgraph.data.formats.common.finishing import Options
from fedgraph.data.formats.detection import read_array
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.data.single_clip import read_like
from fedgraph.data.transforms.joint_matching import convert_clip, missing_joints
from fedgraph.errors import InputError
from fedgraph.federation.calibration.measures import measure_clips, reasons_outside
from fedgraph.prediction.description import ModelDescription
from fedgraph.prediction.results import Interval, Prediction, Scores, Window
from fedgraph.prediction.windows import disjoint_spans, window_spans
from fedgraph.skeleton import LayoutLike, get_layout
from fedgraph.text import first_few

Clip = str | os.PathLike[str] | ArrayLike

_BATCH_SIZE = 16
_OPTIONS = {"up_axis": "--up", "picture_size": "--picture-size", "dropped_tracks": "--person"}


class BasePredictor(ABC):
    """All of a predictor but its model, which is a run's or an exported file's."""

    def __init__(self, description: ModelDescription) -> None:
        self.description = description
        self.classes = description.classes
        self.layout = description.layout
        self.client = description.client
        self.calibrated = description.limits is not None
        self.model_digest = description.model_digest
        self.synthetic = description.synthetic

    def predict(self, clip: Clip, layout: LayoutLike | None = None, **options: Any) -> Prediction:
        """The label of a whole clip.

        Args:
            layout: Needed only for bare joints in a layout that is new to the run.
            **options: `size` (width, height), `fps`, `person`, `up` and `length_unit`, as in a manifest.
        """
        recording = self.read(clip, layout, **options)
        (prediction,) = self.score(recording, [recording.span()]).predictions()
        if prediction is None:
            raise InputError(f"{recording.name} has no frame with a person in it. Check the recording.")
        return replace(prediction, seconds=Interval.of(recording, recording.span()).end_seconds)

    __call__ = predict

    def timeline(
        self,
        clip: Clip,
        window: int,
        stride: int | None = None,
        layout: LayoutLike | None = None,
        **options: Any,
    ) -> list[Window]:
        """A label for each run of `window` saved frames, `stride` apart: by default, half a window."""
        stride = max(window // 2, 1) if stride is None else stride
        if min(window, stride) < 1:
            raise InputError(f"The window is {window} and the stride {stride}. Both must be 1 frame or more.")
        recording = self.read(clip, layout, **options)
        spans = window_spans(recording, window, stride)
        predictions = self.score(recording, spans).predictions()
        return [
            Window(
                **vars(Interval.of(recording, span)), prediction=found, labelled=Interval.of(recording, part)
            )
            for span, part, found in zip(spans, disjoint_spans(spans), predictions, strict=True)
        ]

    def read(self, clip: Clip, layout: LayoutLike | None = None, **options: Any) -> Recording:
        """The clip as `score` takes it, after any warnings about it. The arguments are `predict`'s."""
        reading = Options(**options)
        declared = self.description.sources if layout is None else [get_layout(layout)]
        if isinstance(clip, str | os.PathLike):
            recording = read_like(self.description.data, Path(clip).expanduser(), declared, reading)
        else:
            recording = read_array(clip, "The clip", declared, reading)
            recording = replace(recording, max_gap=self.description.max_gap)
        own = recording.layout
        if missing := missing_joints(own, self.layout):
            raise InputError(
                f"{recording.name} is in layout '{own.name}' ({own.num_joints} joints), but the run was "
                f"trained on '{self.layout.name}' ({self.layout.num_joints} joints). It has no "
                f"{first_few(missing, 5)}. Record it as the training "
                "clips were, or train on the joints that both have."
            )
        recording = replace(recording, notices=self._notices(recording, reading))
        for notice in recording.notices:
            log.warning("%s", notice.message)
        if own.name not in {source.name for source in self.description.sources}:
            log.info("%s: using the joints of '%s' out of '%s'.", recording.name, self.layout.name, own.name)
        if recording.tracks and recording.is_flat and not self.description.flat:
            log.warning(
                "%s is 2D. If the run was trained on 3D clips, its label is unreliable.", recording.name
            )
        return recording

    def score(self, recording: Recording, spans: Sequence[range]) -> Scores:
        """Classify parts of a recording. A span holds positions in `recording.frames`."""
        clips = (convert_clip(recording.clip(span), recording.layout, self.layout) for span in spans)
        return self.score_clips(clips, len(spans))

    def score_clips(self, clips: Iterable[Floats], count: int) -> Scores:
        """Classify `count` arrays (persons, frames, joints, 3) in `self.layout`, a batch at a time."""
        limits, allowed = self.description.limits, self.description.allowed
        probabilities = np.full((count, len(self.classes)), np.nan)
        reasons, clips = np.full(count, "", dtype=object), iter(clips)
        with progress_bar(disable=count < 10 * _BATCH_SIZE) as progress:
            task = progress.add_task("Windows", total=count)
            for start in range(0, count, _BATCH_SIZE):
                batch = [clip[: self.description.persons] for clip in islice(clips, _BATCH_SIZE)]
                if seen := [at for at, clip in enumerate(batch) if np.isfinite(clip).any()]:
                    rows, shown = start + np.array(seen), [batch[at] for at in seen]
                    probabilities[rows], logits = self._classify(shown, count)
                    if limits is not None:
                        measured = measure_clips(logits, describe_clips(shown, self.layout))
                        reasons[rows] = reasons_outside(limits, measured)
                progress.advance(task, len(batch))
        return Scores(self.classes, allowed, probabilities, reasons if self.calibrated else None)

    def _notices(self, recording: Recording, options: Options) -> list[Notice]:
        """The reader's warnings, and those about a body that is unlike the training clips'."""
        found = {}
        people, _ = recording.people(recording.span())
        if people:
            clip = convert_clip(people[0].coordinates[None], recording.layout, self.layout)
            up, bodies = options.up or recording.layout.up, self.description.bodies
            odd = check_clip(clip, self.layout, recording.name, up, bodies) if bodies else ()
            found = {each.kind: each for each in (*odd, *check_limbs(clip[0], self.layout, recording.name))}
        own = [notice for notice in recording.notices if notice.kind not in found]
        return [*map(_with_option, own), *found.values()]

    @abstractmethod
    def _classify(self, clips: list[Floats], total: int) -> tuple[Floats, Floats]:
        """Every class's probability, and the allowed classes' logits, for some of `total` clips."""


def _with_option(notice: Notice) -> Notice:
    """A reader's remedy names a column of the manifest. Here, an option does the same."""
    option = _OPTIONS.get(notice.kind)
    return replace(notice, message=f"{notice.message} For `predict`, pass {option}.") if option else notice
