"""What every reader of users' files returns, and how a clip is cut from it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.ranking import MIN_PRESENCE, rank_people
from fedgraph.data.formats.common.limits import check_size
from fedgraph.data.notices import Notice
from fedgraph.data.tracking import Track, stack_tracks
from fedgraph.data.transforms.gaps import MAX_GAP, fill_gaps
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

MAX_TRACKS_KEPT = 8


@dataclass(frozen=True)
class Recording:
    """The people in one recording.

    Attributes:
        name: Its file or folder.
        frames: Its frames' numbers. A track's frames are positions in this range.
        is_ordered: Whether the file itself says who comes first. If not, `rank_people` does.
        max_gap: The longest gap that is filled, in frames.
        notices: The warnings about how it was read.
        fps: How many frame numbers pass in a second, if that is known.
        is_metric: Whether the format rules out that coordinates are fractions of a picture.
        size: The picture's width and height in pixels, if they are known.
    """

    name: str
    layout: Layout
    frames: range
    tracks: Sequence[Track] = field(repr=False)
    is_ordered: bool = False
    max_gap: int = MAX_GAP
    notices: Sequence[Notice] = ()
    fps: float | None = None
    is_metric: bool = False
    size: tuple[float, float] | None = None

    @classmethod
    def of_clip(cls, clip: Floats, layout: Layout, name: str, notices: Sequence[Notice] = ()) -> Self:
        """From (persons, frames, joints, 3), with the persons in their order."""
        return cls(name, layout, range(clip.shape[1]), tracks_of(clip), is_ordered=True, notices=notices)

    @cached_property
    def coordinates(self) -> Floats:
        """(persons, frames, joints, 3), the main person first, NaN where missing, and z = 0 in 2D."""
        return self._stacked(self.span())

    def with_notices(self, *notices: Notice) -> Self:
        return replace(self, notices=[*self.notices, *notices]) if notices else self

    def only(self, person: int) -> Self:
        """The recording of one person. They count from 1, as `fedgraph data show` numbers the tracks."""
        tracks = [track for group in self.people(self.span()) for track in group]
        if not 1 <= person <= len(tracks):
            raise InputError(
                f"{self.name} has {len(tracks)} track(s), so there is no person {person}. "
                "They count from 1, as `fedgraph data show` numbers them."
            )
        return replace(self, tracks=[tracks[person - 1]])

    @property
    def is_flat(self) -> bool:
        return not any((np.abs(track.coordinates[..., 2]) > 0).any() for track in self.tracks)

    def span(self, start: int | None = None, end: int | None = None) -> range:
        """The positions of the frames numbered from `start` up to, but not including, `end`."""
        first = 0 if start is None else bisect_left(self.frames, start)
        stop = len(self.frames) if end is None else bisect_left(self.frames, end)
        limit = self.frames[-1] + self.frames.step
        if first == len(self.frames):
            fault = f"start {start} is past them. Write a start of at most {self.frames[-1]}"
        elif end is not None and end > limit:
            fault = f"end {end} is past them. Write an end of at most {limit}, or none"
        elif first >= stop:
            fault = f"none is from {start or 0} up to {end}. Write an end over {self.frames[first]}"
        else:
            return range(first, stop)
        raise InputError(f"{self.name} has frames {self.frames[0]} to {self.frames[-1]}, and {fault}.")

    def people(self, span: range) -> tuple[list[Track], list[Track]]:
        """The tracks within a span that a clip keeps, the main one first, and those that it drops."""
        tracks = []
        for track in self.tracks:
            rows = slice(*np.searchsorted(track.frames, (span.start, span.stop)))
            if rows.start < rows.stop:
                tracks.append(Track(track.frames[rows] - span.start, track.coordinates[rows]))
        count = len(tracks)
        if not self.is_ordered:
            tracks, longest = rank_people(tracks), max(map(len, tracks), default=0)
            count = sum(len(track) >= MIN_PRESENCE * longest for track in tracks)
        count = min(count, MAX_TRACKS_KEPT)
        return tracks[:count], tracks[count:]

    def clip(self, span: range) -> Floats:
        """(persons, frames, joints, 3) with short gaps filled. It has no persons if nobody is in the span."""
        return fill_gaps(self._stacked(span), self.max_gap)

    def _stacked(self, span: range) -> Floats:
        kept, _ = self.people(span)
        if not kept:
            return np.empty((0, len(span), self.layout.num_joints, 3), np.float32)
        check_size(len(span), len(kept) * self.layout.num_joints, self.name)
        return stack_tracks(kept, len(span))


def tracks_of(persons: Floats) -> list[Track]:
    """The tracks of a (persons, frames, joints, 3) array in which each person keeps their slot."""
    seen = (np.flatnonzero(~np.isnan(person[..., 0]).all(axis=1)) for person in persons)
    return [
        Track(frames, person[frames]) for person, frames in zip(persons, seen, strict=True) if len(frames)
    ]
