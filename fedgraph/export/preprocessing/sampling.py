"""The positions that evaluation samples, for a number of frames that is known only when the graph runs.

Positions are float64, as in NumPy, since rounding decides which frame is the nearer one.
"""

from collections.abc import Callable

import torch
from torch import Tensor


def uniform(length: Tensor, frames: int) -> Tensor:
    return _resample(torch.zeros_like(length), length, frames)


def random(length: Tensor, frames: int) -> Tensor:
    cut = _exactly(0.05) * (length - 1)
    return _resample(cut, length - 2 * cut, frames)


def stgat(length: Tensor, frames: int) -> Tensor:
    selected = round(frames * 150 / 128)
    start = (selected - frames) // 2
    return (torch.arange(start, start + frames).double() * length / selected).floor()


def freqmixformer(length: Tensor, frames: int) -> Tensor:
    start = (_exactly(0.025) * length).floor()
    return _resample(start, length - 2 * start, frames)


def crop_range(length: Tensor, crop: int, crops: int) -> tuple[Tensor, Tensor]:
    """A crop's first frame and its length."""
    if crops == 1:
        return torch.zeros_like(length), length
    spare = (length / 10).floor()
    return (spare * crop / (crops - 1)).round(), length - spare


def blend(earlier: Tensor, later: Tensor, weights: Tensor) -> Tensor:
    """Interpolate `[persons, frames, joints, 3]`. A joint that one frame lacks is as in the nearer one."""
    weights = weights[:, None, None]
    blended = earlier + weights * (later - earlier)
    return torch.where(blended.isnan(), torch.where(weights < 0.5, earlier, later), blended)


def _exactly(value: float) -> Tensor:
    """The exporter would round a plain number to float32."""
    return torch.tensor(value, dtype=torch.float64)


def _resample(start: Tensor, span: Tensor, frames: int) -> Tensor:
    centres = (torch.arange(frames).double() + 0.5) * (span / frames) - 0.5
    return start + torch.minimum(torch.maximum(centres, _exactly(0)), span - 1)


SAMPLERS: dict[str, Callable[[Tensor, int], Tensor]] = {
    "uniform": uniform,
    "random": random,
    "stgat": stgat,
    "freqmixformer": freqmixformer,
}
