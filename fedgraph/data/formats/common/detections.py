"""Builds a recording from rows that each hold one person in one frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.body.ranking import MIN_PRESENCE
from fedgraph.data.body.statistics import lengths, quantile
from fedgraph.data.formats.common.files import read_file
from fedgraph.data.formats.common.frame_numbers import number_in_name, place_frames
from fedgraph.data.formats.common.layout_choice import Reading
from fedgraph.data.formats.common.limits import (
    MAX_FRAME_BYTES,
    MAX_PEOPLE_IN_FRAME,
    check_frames,
    check_size,
)
from fedgraph.data.formats.common.safe_pickle import RefusedPickleError
from fedgraph.data.formats.common.source import Source
from fedgraph.data.notices import Notice
from fedgraph.data.recording import Recording
from fedgraph.data.tracking import Track, track_people
from fedgraph.errors import InputError

# Two rows of one frame show the same person if most joints are this close, in body sizes.
_SAME_PERSON = 0.2
_MAX_REPEATED_SHARE = 0.7


@dataclass(frozen=True)
class Detections:
    """(rows, points, 3) `poses`, and for each row its position in `frames`."""

    name: str
    poses: Floats
    frames: range
    positions: Indices
    notices: Sequence[Notice] = ()
    fps: float | None = None

    @classmethod
    def of_frames(
        cls, name: str, people: Sequence[Floats | None], frames: range, positions: Indices
    ) -> "Detections":
        """From each frame's (people, points, 3), or None for nobody, and its position."""
        found = [
            (at, each) for at, each in zip(positions, people, strict=True) if each is not None and len(each)
        ]
        counts = {each.shape[1] for _, each in found}
        if not counts:
            raise InputError(f"{name} has no frame with a person in it. Leave it out.")
        if len(counts) > 1:
            raise InputError(f"{name} mixes frames of {sorted(counts)} joints. Keep one tool's output in it.")
        rows = np.repeat([at for at, _ in found], [len(each) for _, each in found])
        return cls(name, np.concatenate([each for _, each in found]), frames, rows)

    def without_repeats(self) -> "Detections":
        """Without the rows that repeat the frame number of the row before, unless they are other people."""
        later = np.flatnonzero(np.diff(self.positions) == 0) + 1
        if not len(later):
            return self
        first, second = self.poses[later - 1], self.poses[later]
        sizes = lengths(np.fmax.reduce(first, axis=1) - np.fmin.reduce(first, axis=1))
        moves = quantile(lengths(second - first))
        is_other = moves > _SAME_PERSON * sizes
        repeats = later[~is_other]
        if is_other.sum() < MIN_PRESENCE * len(self.poses):
            # Too few to be a person. Of the two rows, the one that continues the movement is kept.
            before = self.poses[np.maximum(later - 2, 0)]
            is_better = quantile(lengths(second - before)) < quantile(lengths(first - before))
            repeats = np.unique(later - ((is_other & is_better) | np.isnan(sizes)))
        if not len(repeats):
            return self
        if len(repeats) > _MAX_REPEATED_SHARE * len(self.poses):
            raise InputError(
                f"{self.name}: {len(repeats):,} of its {len(self.poses):,} rows repeat a frame number. "
                "Give each frame its own number, or remove that column."
            )
        message = f"{self.name}: {len(repeats):,} row(s) repeat a frame number. One row a frame is used."
        return replace(
            self,
            poses=np.delete(self.poses, repeats, axis=0),
            positions=np.delete(self.positions, repeats),
            notices=[*self.notices, Notice("repeated_frames", message, self.name)],
        )

    def recording(self, reading: Reading, *, is_metric: bool = False) -> Recording:
        """The people in these rows, with their points read as `reading` says."""
        layout, poses = reading.narrowed(), reading.take(self.poses)
        check_size(len(self.frames), layout.num_joints, self.name)
        rows = np.flatnonzero((poses[..., 0] == poses[..., 0]).any(axis=1))
        rows = rows[np.argsort(self.positions[rows], kind="stable")]
        tracks = self._link(poses[rows], self.positions[rows], layout.root) if len(rows) else []
        notices = [*reading.notices, *self.notices]
        return Recording(
            self.name, layout, self.frames, tracks, notices=notices, fps=self.fps, is_metric=is_metric
        )

    def _link(self, poses: Floats, positions: Indices, anchor: int) -> list[Track]:
        counts = np.bincount(positions)
        if counts.max() > MAX_PEOPLE_IN_FRAME:
            raise InputError(
                f"{self.name} has {counts.max():,} people in one frame, over the limit of "
                f"{MAX_PEOPLE_IN_FRAME}. Check that it is a pose estimator's output."
            )
        if counts.max() == 1:  # someone who is alone throughout is one person, however far they jump
            return [Track(positions, poses)]
        return track_people(np.split(poses, counts.cumsum()[:-1]), anchor)


def read_frame_files(source: Source, read_frame: Callable[[bytes, str], Floats | None]) -> Detections:
    """From one file a frame. `read_frame` takes a file's content and path. An unreadable file is a gap."""
    frames, positions = place_files([file.name for file in source.files], source.name)
    people: list[Floats | None] = []
    errors = []
    for file in source.files:
        try:
            people.append(read_frame(read_file(file, MAX_FRAME_BYTES), file.path))
        except RefusedPickleError:
            raise
        except InputError as error:
            people.append(None)
            errors.append(error)
    if len(errors) == len(people):
        raise errors[0]
    detections = Detections.of_frames(source.name, people, frames, positions)
    if not errors:
        return detections
    message = f"{len(errors)} unreadable frame(s) were kept as gaps. The first: {errors[0]}"
    return replace(detections, notices=[Notice("unreadable_frames", message, source.name)])


def place_files(file_names: Sequence[str], name: str) -> tuple[range, Indices]:
    """The frames' numbers, and each file's position among them. A name's last number is its frame's."""
    check_frames(len(file_names), name)
    files: dict[int, str] = {}
    for file_name in file_names:
        number = number_in_name(file_name)
        if number is None and len(file_names) > 1:
            raise InputError(
                f"{name}: {file_name} has no frame number in its name. Move it out of the folder."
            )
        if files.setdefault(number or 0, file_name) is not file_name:
            raise InputError(
                f"{name}: {files[number or 0]} and {file_name} are both frame {number}. "
                "Keep each recording in a folder of its own."
            )
    return place_frames(list(files), name)
