"""Where the windows of a timeline lie in a recording."""

from itertools import pairwise

import numpy as np

from fedgraph.data.arrays import Indices
from fedgraph.data.recording import Recording
from fedgraph.data.transforms.gaps import MAX_GAP


def window_spans(recording: Recording, window: int, stride: int) -> list[range]:
    """Runs of `window` saved frames, `stride` apart, as positions. The last ends with the recording."""
    edges = [*_saved_frames(recording).tolist(), len(recording.frames)]
    window = min(window, len(edges) - 1)
    last = len(edges) - 1 - window
    return [range(edges[start], edges[start + window]) for start in (*range(0, last, stride), last)]


def disjoint_spans(spans: list[range]) -> list[range]:
    """The part of each window that takes its label. Two windows that overlap meet halfway."""
    starts, stops = [span.start for span in spans], [span.stop for span in spans]
    for at, (earlier, later) in enumerate(pairwise(spans)):
        if later.start < earlier.stop:
            stops[at] = starts[at + 1] = (later.start + earlier.stop) // 2
    return [*map(range, starts, stops)]


def _saved_frames(recording: Recording) -> Indices:
    """The positions of the frames that a file holds.

    A file with uneven numbers, such as 0, 2, 4, 7, has a position for every number. A long gap is a time
    with nobody in view, and counts at the file's usual spacing.
    """
    count = len(recording.frames)
    seen = np.unique(np.concatenate([[0], *(track.frames for track in recording.tracks)]))
    spacing = int(np.median(np.diff(seen))) if len(seen) > 1 else 1
    if spacing == 1:
        return np.arange(count)
    gaps = [(start, end) for start, end in pairwise([*seen, count]) if end - start > max(MAX_GAP, spacing)]
    return np.unique(np.concatenate([seen, *(np.arange(start, end, spacing) for start, end in gaps)]))
