"""Frame numbers and times, as recordings give them: from any start, with holes, perhaps every nth only."""

import re
from collections.abc import Sequence

import numpy as np

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.formats.common.limits import check_frames
from fedgraph.errors import InputError

# Frames of a camera are further apart than this many milliseconds.
_LONGEST_UNEVEN_STEP = 3
# A long recording that is nearly all gap has a wrong frame number.
_ALWAYS_ALLOWED, _MAX_FRAMES_A_ROW = 10_000, 200
_BEV_SUFFIX = re.compile(r"__\d+_[\d.]+$")
_COPY_SUFFIX = re.compile(r" ?\(\d+\)$")
_CLOCK = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d{2})(?:[.,:](\d+))?(?:Z|[+-]\d\d:?\d\d| ?[AP]M)?$")
# Each unit of time, in a second, and the frame rates that it is believed for. They do not overlap.
_UNITS = ((1, 1.5, 500), (1e3, 4, 500), (1e6, 13, 125), (1e7, 13, 125), (1e9, 4, 500))


def place_frames(numbers: Sequence[float] | np.ndarray, name: object) -> tuple[range, np.ndarray]:
    """The numbers of all frames from the first to the last, and the position of each given one among them.

    Numbers with long, uneven steps are clock times. They give the order, and frames are counted from 0.
    """
    numbers = np.asarray(numbers, dtype=np.float64)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise InputError(f"{name} has a frame without a number. Export it again.")
    distinct, order = np.unique(numbers, return_inverse=True)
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


def number_in_name(file_name: str) -> int | None:
    """The last number in the name of a frame's file."""
    stem = _COPY_SUFFIX.sub("", re.sub(r"\.[A-Za-z]+$", "", file_name))
    numbers = re.findall(r"\d{1,15}", _BEV_SUFFIX.sub("", stem))
    return int(numbers[-1]) if numbers else None


def place_images(images: Sequence[str], name: object) -> tuple[range, Indices]:
    """The frames of rows that each name their image. Names without numbers keep the file's order."""
    numbers = {image: number_in_name(re.split(r"[/\\]", image)[-1]) for image in dict.fromkeys(images)}
    firsts: dict[int, str] = {}
    is_numbered = None not in numbers.values()
    for position, (image, number) in enumerate(numbers.items()):
        frame = number if is_numbered and number is not None else position
        if firsts.setdefault(frame, image) != image:
            raise InputError(
                f"{name}: {firsts[frame]} and {image} are both frame {frame}. "
                "Keep one recording in each file."
            )
    frame_of = {image: frame for frame, image in firsts.items()}
    return place_frames([frame_of[image] for image in images], name)


def clock_seconds(cells: Sequence[str]) -> Floats:
    """Times such as `10:00:00.033`, perhaps after a date, in seconds. NaN for any other cell."""
    seconds = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if match := _CLOCK.search(cell[-24:]):
            hours, minutes, whole, part = match.groups("0")
            seconds[row] = 3600 * int(hours) + 60 * int(minutes) + float(f"{whole}.{part}")
    return seconds


def as_rate(stated: object) -> float | None:
    """The frame rate that a file states, as a number or as text. None if it is no positive number."""
    try:
        rate = float(str(stated).replace(",", "."))
    except ValueError:
        return None
    return rate if 0 < rate < np.inf else None


def frame_rate(frames: range, positions: Indices, times: Floats, unit: float | None = None) -> float | None:
    """Frame numbers a second, from each row's time. None if the times are no camera's.

    Args:
        unit: How many of the times make a second. By default, whichever gives a usual frame rate.
    """
    distinct, firsts = np.unique(positions, return_index=True)
    steps, durations = np.diff(distinct), np.diff(np.asarray(times, np.float64)[firsts])
    steps, durations = steps[durations > 0], durations[durations > 0]
    if not len(steps) or 2 * len(steps) < len(distinct) - 1:
        return None
    # A pause, or a frame that was lost without a trace in the numbers, is not part of the rate.
    is_usual = durations / steps < 1.75 * np.median(durations / steps)
    rate = float(steps[is_usual].sum() / durations[is_usual].sum())
    unit = unit or next((each for each, low, high in _UNITS if low <= rate * each <= high), None)
    return round(rate * unit * frames.step, 2) if unit else None
