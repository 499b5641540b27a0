"""Finding the joints that are missing, and bridging short gaps."""

import torch
from torch import Tensor

from fedgraph.data.formats.common.zeros import MARGIN


def is_seen(points: Tensor) -> Tensor:
    """For `[..., 3]` after `mark_missing`, `[...]`."""
    return ~points[..., 0].isnan()


def mark_missing(clip: Tensor) -> Tensor:
    """NaN for each joint that an array's reader counts as missing: one that is not finite, or all zeros.

    As in `unseen_zeros`, the one joint that a person was centred on stays.
    """
    finite, zero = (clip.abs() < torch.inf).all(dim=3), (clip == 0).all(dim=3)
    seen = finite & ~zero
    present = seen.any(dim=2, keepdim=True)
    always = (zero | ~present).all(dim=1, keepdim=True)
    low = torch.where(seen[..., None], clip, torch.inf).amin(dim=(1, 2))
    high = torch.where(seen[..., None], clip, -torch.inf).amax(dim=(1, 2))
    margin = MARGIN * (high - low).amax(dim=1, keepdim=True)
    surrounded = (low[:, :2] < 0).any(dim=1) & ((low <= margin) & (high >= -margin)).all(dim=1)
    centre = always & present & (always.long().sum(dim=2, keepdim=True) == 1) & surrounded[:, None, None]
    return torch.where((seen | centre)[..., None], clip, torch.nan)


def true_first(mask: Tensor) -> Tensor:
    """The places along the last axis where `mask` holds, in order. The axis's last place fills the rest."""
    length = mask.size(-1)
    return torch.where(mask, torch.arange(length), length - 1).sort(dim=-1).values


def nearest_seen(seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For `[persons, frames, joints]`, the last frame seen up to each frame, and the first from it on.

    Where there is none, they are the first frame seen and the clip's last. The third result is whether
    there is one on both sides.
    """
    counts = seen.transpose(1, 2).long()
    frames, so_far = true_first(seen.transpose(1, 2)), counts.cumsum(dim=2)
    before, after = frames.gather(2, (so_far - 1).clamp(min=0)), frames.gather(2, so_far - counts)
    between = (so_far > 0) & (so_far - counts < counts.sum(dim=2, keepdim=True))
    return before.transpose(1, 2), after.transpose(1, 2), between.transpose(1, 2)


def at_frames(clip: Tensor, frames: Tensor) -> Tensor:
    """Each joint of `[persons, frames, joints, 3]` in the frame that `[persons, frames, joints]` names."""
    return clip.gather(1, frames[..., None].expand_as(clip))


def fill_gaps(clip: Tensor, max_gap: int) -> Tensor:
    """Interpolate each joint across gaps of up to `max_gap` frames."""
    seen = is_seen(clip)
    before, after, between = nearest_seen(seen)
    short = ~seen & between & (after - before <= max_gap + 1)
    weight = ((torch.arange(clip.size(1))[:, None] - before).float() / (after - before).float())[..., None]
    start = at_frames(clip, before)
    return torch.where(short[..., None], start + weight * (at_frames(clip, after) - start), clip)
