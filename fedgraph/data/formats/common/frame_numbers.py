"""Frame numbers, as recordings give them: from any start, with holes, perhaps every nth only."""

from collections.abc import Sequence

import numpy as np

from fedgraph.data.formats.common.limits import check_frames
from fedgraph.errors import InputError

# Frames of a camera are further apart than this many milliseconds.
_LONGEST_UNEVEN_STEP = 3
# A long recording that is nearly all gap has a wrong frame number.
_ALWAYS_ALLOWED, _MAX_FRAMES_A_ROW = 10_000, 200


def place_frames(numbers: Sequence[float] | np.ndarray, name: object) -> tuple[range, np.ndarray]:
    """The numbers of all frames from the first to the last, and the position of each given one among them.

    Numbers with long, uneven steps are clock times. They give the order, and frames are counted from 0.
    """
    distinct, order = np.unique(np.asarray(numbers, dtype=np.float64), return_inverse=True)
    steps = np.diff(distinct)
    step = steps.min() if len(steps) else 1
    if (steps % step).any() and step <= _LONGEST_UNEVEN_STEP:
        step = 1
    if (distinct % 1).any() or (steps % step).any() or (np.abs(distinct) > 2**53).any():
        check_frames(len(distinct), name)
        return range(len(distinct)), order
    count = int((distinct[-1] - distinct[0]) // step) + 1
    check_frames(count, name)
    if count > max(_ALWAYS_ALLOWED, _MAX_FRAMES_A_ROW * len(distinct)):
        before = int(steps.argmax())
        raise InputError(
            f"{name} holds {len(distinct):,} frames, but their numbers span {count:,}: they jump from "
            f"{distinct[before]:.0f} to {distinct[before + 1]:.0f}. Correct the numbers, or cut it there."
        )
    frames = range(int(distinct[0]), int(distinct[-1]) + 1, int(step))
    return frames, ((distinct - distinct[0]) // step).astype(np.int64)[order]
