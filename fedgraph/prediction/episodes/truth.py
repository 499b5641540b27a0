"""Reads the true episodes from a manifest, and scores the found ones against them."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.console import log
from fedgraph.data.datasets.folder.manifest import MANIFEST, MAX_MANIFEST_BYTES, read_manifest
from fedgraph.data.datasets.folder.positions import check_first_frame, frame_numbers
from fedgraph.data.datasets.folder.rows import Listed, locate_rows
from fedgraph.data.files.tree import File
from fedgraph.data.formats.common.files import Finder, Place, fold, read_file
from fedgraph.data.notices import log_notices
from fedgraph.data.recording import Recording
from fedgraph.data.uncut import BACKGROUND
from fedgraph.errors import InputError
from fedgraph.prediction.episodes.record import Episode
from fedgraph.prediction.results import Interval
from fedgraph.text import first_few


class Truth:
    """A manifest of the true episodes. Its labels are in the column that the run was trained on."""

    def __init__(self, path: Path, data: DataConfig, classes: Sequence[str]) -> None:
        self._path = path / MANIFEST if path.is_dir() else path
        if not self._path.is_file():
            raise InputError(
                f"--truth {self._path} does not exist. Pass a manifest with path, label, start and end."
            )
        name, target = self._path.as_posix(), data.target if data.dataset == "folder" else None
        manifest = read_manifest(read_file(File(name), MAX_MANIFEST_BYTES), name, ("path", "label"), target)
        log_notices(manifest.notices)
        with Finder() as finder:
            self._rows = locate_rows(manifest.entries, name, Place(self._path.parent), finder)
        self._spellings = {fold(name): name for name in classes}

    def rows(self, recording: str, person: int | None) -> list[Listed]:
        """Those that lead to the recording, or else those that lead nowhere and have its file's name."""
        path = Path(recording).expanduser().resolve()
        rows = [row for row in self._rows if row.place and Path(str(row.place)).resolve() == path]
        if not rows:
            lost = [row for row in self._rows if row.place is None]
            rows = [row for row in lost if fold(PureWindowsPath(row.entry.path).name) == fold(path.name)]
            rows = rows if len({row.entry.path for row in rows}) == 1 else []
        rows = [row for row in rows if person is None or row.entry.options.person in (None, person)]
        if not rows:
            whose = f"person {person} of {recording}" if person else recording
            raise InputError(
                f"{self._path} has no row for {whose}. Add its episodes, with the path from the manifest's "
                f"folder. If it has none, add one row with the label {BACKGROUND}."
            )
        if len({row.entry.options.person for row in rows} - {None}) > 1:
            raise InputError(f"{self._path} labels several people in {recording}. Choose one with --person.")
        return rows

    def episodes(self, rows: Sequence[Listed], recording: Recording) -> list[Episode]:
        """The episodes that some rows describe, in order, with the labels spelt as the model's."""
        log_notices(check_first_frame((row.entry for row in rows), recording))
        found = []
        for entry in (row.entry for row in rows if fold(row.entry.label) != BACKGROUND):
            try:
                span = Interval.of(recording, recording.span(*frame_numbers(entry, recording)))
            except InputError as error:
                raise InputError(f"{self._path}, line {entry.line}: {error}") from None
            label = self._spellings.get(fold(entry.label), entry.label)
            found.append(Episode(**vars(span), label=label, probability=1.0))
        if new := sorted({each.label for each in found} - {*self._spellings.values()}):
            log.warning(
                "%s: the model has no class %s, so those count as missed.", self._path, first_few(new, 5)
            )
        return sorted(found, key=lambda each: each.start)


def reading_options(rows: Sequence[Listed]) -> dict[str, Any]:
    """What a recording's rows say of how to read it, as the arguments of `Predictor.read`."""
    stated = ({"layout": row.layout, **vars(row.entry.options)} for row in reversed(rows))
    return {key: value for each in stated for key, value in each.items() if value is not None}


@dataclass(frozen=True)
class Score:
    """The counts behind segment F1 and frame accuracy. They add up over recordings."""

    true_episodes: int
    found_episodes: int
    matched_episodes: int
    frames: int
    correct_frames: int

    @classmethod
    def of(cls, found: Sequence[Episode], true: Sequence[Episode], recording: Recording) -> Self:
        """Compare two lists that are in order of time, over the frames in which the file holds a person.

        A found episode is matched if a true one of its class, not yet matched, overlaps it by half of their
        union (Lea et al., arXiv:1611.05267). Where true episodes overlap, a frame belongs to the later.
        """
        unmatched = list(true)
        for episode in found:
            best = max(unmatched, key=lambda each: _overlap(episode, each), default=None)
            if best and _overlap(episode, best) >= 0.5:
                unmatched.remove(best)
        positions = np.unique(np.concatenate([track.frames for track in recording.tracks]))
        frames = recording.frames.start + recording.frames.step * positions
        correct = int((_labels(found, frames) == _labels(true, frames)).sum())
        return cls(len(true), len(found), len(true) - len(unmatched), len(frames), correct)

    @classmethod
    def total(cls, scores: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, scores), strict=True)))

    @property
    def segment_f1(self) -> float:
        listed = self.true_episodes + self.found_episodes
        return 2 * self.matched_episodes / listed if listed else 1.0

    @property
    def frame_accuracy(self) -> float:
        return self.correct_frames / self.frames

    def to_dict(self) -> dict[str, float]:
        return {"segment_f1": self.segment_f1, "frame_accuracy": self.frame_accuracy, **vars(self)}


def _overlap(first: Episode, second: Episode) -> float:
    shared = min(first.end, second.end) - max(first.start, second.start)
    union = max(first.end, second.end) - min(first.start, second.start)
    return shared / union if first.label == second.label else 0


def _labels(episodes: Sequence[Episode], frames: np.ndarray) -> np.ndarray:
    labels = np.full(len(frames), "", object)
    for each in episodes:
        labels[slice(*np.searchsorted(frames, (each.start, each.end)))] = each.label
    return labels
