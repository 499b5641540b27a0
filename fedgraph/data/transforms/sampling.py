"""Choosing a fixed number of frames from a clip of any length.

A sampler takes the clip's length and returns positions in it, which may fall between two frames.
It draws from `rng` in training, and is given None in evaluation.
"""

from collections.abc import Callable

import numpy as np

from fedgraph.data.arrays import Floats, Indices, Mask
from fedgraph.errors import InputError

Sampler = Callable[[int, int, np.random.Generator | None], Floats]


def uniform(length: int, frames: int, rng: np.random.Generator | None) -> Floats:
    """Evenly spaced over the whole clip. In training, up to a tenth is first cut from each end."""
    start, end = (0.0, 0.0) if rng is None else rng.random(2) * (0.1 * (length - 1))
    return _resample(start, length - start - end, frames)


def random(length: int, frames: int, rng: np.random.Generator | None) -> Floats:
    """One random position in each of `frames` parts of the clip (Wang et al., arXiv:1608.00859).

    Up to a tenth is first cut from each end, and the pace changes smoothly within the clip, by up to 60%.
    Evaluation takes the centres of equal parts, after cutting the mean of what training cuts.
    """
    if rng is None:
        cut = 0.05 * (length - 1)
        return _resample(cut, length - 2 * cut, frames)
    start, end = rng.random(2) * (0.1 * (length - 1))
    span = length - start - end
    times = (np.arange(frames) + rng.random(frames)) / frames
    times += rng.uniform(-0.6, 0.6) * np.sin(np.pi * times) / np.pi
    return start + np.minimum(np.maximum(times * span - 0.5, 0), span - 1)


def crop_range(length: int, crop: int, crops: int) -> slice:
    """The frames of one of several crops, each nine tenths of the clip. A single crop is the whole clip."""
    if crops == 1:
        return slice(length)
    spare = length // 10
    start = round(spare * crop / (crops - 1))
    return slice(start, start + length - spare)


def stgat(length: int, frames: int, rng: np.random.Generator | None) -> Floats:
    """STGAT's: select 150 whole frames, then crop 128 consecutive ones. Other lengths keep that ratio."""
    selected = round(frames * 150 / 128)
    if rng is None:
        chosen, start = np.arange(selected) * length // selected, (selected - frames) // 2
    else:
        repeats = -(-selected // length)
        chosen = np.sort(rng.choice(length * repeats, selected, replace=False, shuffle=False) // repeats)
        start = int(rng.integers(selected - frames + 1))
    return chosen[start : start + frames].astype(np.float64)


def freqmixformer(length: int, frames: int, rng: np.random.Generator | None) -> Floats:
    """FreqMixFormer's: crop 50 to 100% of the clip (95% in evaluation), then resample it linearly."""
    if rng is None:
        start = int(0.025 * length)
        return _resample(start, length - 2 * start, frames)
    kept = min(length, max(64, int(rng.uniform(0.5, 1) * length)))
    return _resample(int(rng.integers(length - kept + 1)), kept, frames)


def usable_frames(seen: Mask) -> Indices:
    """The frames that are sampled from, given in which frames each person is `seen`."""
    usable = np.flatnonzero(seen.any(axis=0))
    if not len(usable):
        raise InputError("The clip has no frame with a person in it.")
    return usable


def neighbours(clip: Floats, usable: Indices, positions: Floats) -> tuple[Floats, Floats]:
    """The `usable` frames before each position and then those after, and the later ones' weights."""
    earlier = positions.astype(np.int64)
    chosen = usable.take(np.concatenate([earlier, earlier + 1]), mode="clip")
    return clip.take(chosen, axis=1), (positions - earlier).astype(np.float32)


def blend(earlier: Floats, later: Floats, weights: Floats) -> Floats:
    """Interpolate linearly. A joint that one of the two frames lacks is as in the nearer frame."""
    weights = weights[:, None, :, None, None]
    blended = earlier + weights * (later - earlier)
    missing = np.isnan(blended)
    if missing.any():
        np.copyto(blended, np.where(weights < 0.5, earlier, later), where=missing)
    return blended


def _resample(start: float, span: float, frames: int) -> Floats:
    """The centres of `frames` equal parts of a span."""
    centres = np.arange(0.5, frames) * (span / frames) - 0.5
    return start + np.minimum(np.maximum(centres, 0), span - 1)


SAMPLERS: dict[str, Sampler] = {
    "uniform": uniform,
    "random": random,
    "stgat": stgat,
    "freqmixformer": freqmixformer,
}
