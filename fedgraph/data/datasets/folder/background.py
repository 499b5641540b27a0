"""Divides a whole recording into labelled clips and background clips, for `data.background`."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from fedgraph.data.arrays import Mask
from fedgraph.data.datasets.folder.rows import Listed
from fedgraph.data.notices import Notice
from fedgraph.errors import InputError

# All in seconds. An epoch draws one window from each clip, so a long range is cut into several.
_RANGE_PIECE = 20
_LONGEST_BACKGROUND = 300
# Ranges that are this close were meant to adjoin.
_SLACK = 0.25


class Piece(NamedTuple):
    """Some frames of a recording. `row` says who is in them and, unless they are background, the label."""

    row: Listed
    span: range
    is_background: bool


def pieces(ranges: Sequence[tuple[Listed, range]], seen: Mask, rate: float) -> list[Piece]:
    """Clips that cover every frame with a person. About half are background, or fewer if it is rare."""
    labelled, gaps = [], []
    ordered = sorted(ranges, key=lambda each: each[1].start)
    covered, previous = 0, ordered[0][0]
    following = [*(span.start for _, span in ordered[1:]), len(seen)]
    for (row, span), next_start in zip(ordered, following, strict=True):
        if span.start - covered > _SLACK * rate:
            gaps.append((previous, range(covered, span.start)))
        if 0 < next_start - span.stop <= _SLACK * rate:
            span = range(span.start, next_start)
        count = int(len(span) / (_RANGE_PIECE * rate))
        labelled += [Piece(row, part, False) for part in _divided(span, seen, count)]
        if span.stop > covered:
            covered, previous = span.stop, row
    gaps.append((previous, range(covered, len(seen))))

    sizes = [int(seen[span.start : span.stop].sum()) for _, span in gaps]
    usual = float(np.median([len(piece.span) for piece in labelled])) if labelled else 1
    size = min(max(sum(sizes) / max(len(labelled), 1), usual), _LONGEST_BACKGROUND * rate)
    background = [
        Piece(row, part, True)
        for (row, span), frames in zip(gaps, sizes, strict=True)
        for part in _divided(span, seen, round(frames / size))
    ]
    return sorted([*labelled, *background], key=lambda piece: piece.span.start)


def _divided(span: range, seen: Mask, count: int) -> list[range]:
    """A span in `count` parts, or at least one, that each have as many frames with a person."""
    frames = span.start + np.flatnonzero(seen[span.start : span.stop])
    parts = np.array_split(frames, max(count, 1))
    return [range(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def overlaps(ranges: Sequence[tuple[Listed, range]], rate: float, manifest: str) -> Iterator[Notice]:
    """Warnings of ranges that give the same frames two labels."""
    for (first, earlier), (second, later) in pairwise(sorted(ranges, key=lambda each: each[1].start)):
        shared = min(earlier.stop, later.stop) - later.start
        if shared > math.ceil(_SLACK * rate) and first.entry.label != second.entry.label:
            message = (
                f"{manifest}, lines {first.entry.line} and {second.entry.line}: '{first.entry.label}' and "
                f"'{second.entry.label}' overlap, so both are learned for those frames. Check start and end."
            )
            yield Notice("overlapping_ranges", message, first.recording)


def require_one_reading(listed: Sequence[Listed], manifest: str) -> None:
    """Refuse rows of one recording that read it differently: each would take the other for background."""
    for _, group in groupby(sorted(listed, key=lambda row: row.recording), lambda row: row.recording):
        rows = list(group)
        is_per_person = all(row.entry.options.person for row in rows)
        firsts: dict[int | None, Listed] = {}
        for row in rows:
            first = firsts.setdefault(row.entry.options.person if is_per_person else None, row).entry
            if (first.layout, first.options) != (row.entry.layout, row.entry.options):
                raise InputError(
                    f"{manifest}, lines {first.line} and {row.entry.line}: both name {row.entry.path}, but "
                    "differ in fps, layout, width, height, person, up or length_unit. With data.background, "
                    "fill in those cells alike on every row of a recording."
                )
