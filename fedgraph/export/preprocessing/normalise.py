"""Each person's origin and axes, from `[people, frames, joints, 3]`."""

import torch
from torch import Tensor

from fedgraph.data.transforms.normalise import TINY, Normalise
from fedgraph.export.preprocessing.gaps import is_seen


def origins_and_matrices(poses: Tensor, normalise: Normalise) -> tuple[Tensor, Tensor]:
    """What `normalise(poses)` gives: `[people, 3]` and `[people, 3, 3]`."""

    def landmark(name: str) -> Tensor:
        if name not in normalise.landmarks:
            return torch.full_like(poses[:, :, 0], torch.nan)
        return poses.index_select(2, torch.tensor(normalise.landmarks[name])).mean(dim=2)

    mode, people = normalise.mode, poses.size(0)
    matrix = poses.new_tensor(normalise.upright.tolist()).expand(people, 3, 3)
    if mode == "none":
        return poses.new_zeros(people, 3), matrix
    summarise = _first if mode in ("centre", "view") else _median
    origin, middles = summarise(landmark("hips" if mode == "view" else "root")), _mean_joint(poses)
    origin = _or_else(origin, _or_else(summarise(middles), 0.0))
    if mode == "centre":
        return origin, matrix

    torso = landmark("chest") - landmark("hips")
    squares = _mean_joint((poses - middles[:, :, None]).square()).sum(dim=2, keepdim=True)
    size, spread = summarise(_length(torso)), _median(squares).sqrt()
    size = torch.where(size > TINY, size, torch.where(spread > TINY, spread, 1.0))
    if mode == "facing":
        y = matrix[:, :, 1]
        x = _perpendicular(_median(landmark("right_shoulder") - landmark("left_shoulder")), y)
        matrix = torch.stack([x, y, torch.linalg.cross(x, y)], dim=2)
    elif mode == "view":
        z = _unit(_first(torso), fallback=matrix[:, :, 1])
        x = _perpendicular(_first(landmark("left_elbow") - landmark("chest")), z)
        matrix = torch.stack([x, torch.linalg.cross(z, x), z], dim=2)
    return origin, matrix / size[:, :, None]


def _or_else(values: Tensor, other: Tensor | float) -> Tensor:
    return torch.where(values.isnan(), other, values)


def _row(values: Tensor, rows: Tensor) -> Tensor:
    """Of `[people, frames, channels]`, one frame for each person."""
    return values.gather(1, rows[:, None, None].expand(-1, 1, values.size(2)))[:, 0]


def _first(values: Tensor) -> Tensor:
    return _row(values, is_seen(values).float().argmax(dim=1))


def _median(values: Tensor) -> Tensor:
    # ONNX does not say where NaN is sorted to.
    ordered, count = _or_else(values, torch.inf).sort(dim=1).values, is_seen(values).long().sum(dim=1)
    middle = (_row(ordered, (count - 1).clamp(min=0) // 2) + _row(ordered, count // 2)) / 2
    return torch.where(count[:, None] > 0, middle, torch.nan)


def _mean_joint(values: Tensor) -> Tensor:
    return _or_else(values, 0.0).sum(dim=2) / (~values.isnan()).to(values.dtype).sum(dim=2)


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(dim=-1, keepdim=True).sqrt()


def _unit(vectors: Tensor, fallback: Tensor) -> Tensor:
    length = _length(vectors)
    return torch.where(length > TINY, vectors / length, fallback)


def _perpendicular(vectors: Tensor, axis: Tensor) -> Tensor:
    def square_part(of: Tensor) -> Tensor:
        return of - (of * axis).sum(dim=1, keepdim=True) * axis

    x, y = axis.new_tensor([1, 0, 0]), axis.new_tensor([0, 1, 0])
    spare = square_part(torch.where(axis[:, :1].abs() > 0.9, y, x))
    return _unit(square_part(vectors), fallback=spare / _length(spare))
