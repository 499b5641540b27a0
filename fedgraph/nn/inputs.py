"""Checks of what users pass to the attention layers."""

from numbers import Integral

import torch
from torch import Tensor

from fedgraph.errors import InputError


def check_sizes(**sizes: object) -> None:
    """Require whole numbers of at least 1."""
    for name, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 1:
            raise InputError(f"`{name}` must be a whole number of at least 1, not {size!r}.")


def count_joints(edge_index: Tensor, num_joints: int | None) -> int:
    """The size of the skeleton that `edge_index` describes."""
    if edge_index.dim() != 2 or edge_index.size(0) != 2 or edge_index.dtype not in (torch.int32, torch.int64):
        raise InputError(
            f"`edge_index` must hold integers in shape [2, bones], not {edge_index.dtype} in shape "
            f"{list(edge_index.shape)}."
        )
    indices = edge_index.flatten().tolist()
    joints = max(indices, default=-1) + 1 if num_joints is None else num_joints
    check_sizes(num_joints=joints)
    if not all(0 <= index < joints for index in indices):
        raise InputError(
            f"`edge_index` runs from {min(indices)} to {max(indices)}, but the joints are 0 to {joints - 1}. "
            "Pass the bones of one skeleton, not the edges of a clip or a batch."
        )
    return joints


def as_sequences(x: Tensor, num_frames: int | None, joints: int, channels: int) -> Tensor:
    """View node features as `[sequences, frames, joints, channels]`."""
    if x.dim() == 4 and x.shape[2:] == (joints, channels) and num_frames in (None, x.size(1)):
        return x
    if x.dim() != 2 or x.size(1) != channels:
        raise InputError(
            f"`x` must be [nodes, {channels}] or [sequences, num_frames, {joints}, {channels}], "
            f"but it is {list(x.shape)}."
        )
    if not isinstance(num_frames, int | Integral | torch.SymInt):
        raise InputError(
            "Pass the number of frames in a sequence, as in `conv(x, num_frames=32)`. "
            "The skeleton's `edge_index` goes to the constructor."
        )
    if num_frames < 1 or x.size(0) % (num_frames * joints):
        raise InputError(
            f"{x.size(0)} nodes are no whole number of sequences of {num_frames} frames and {joints} "
            "joints. Check `num_frames` and the skeleton."
        )
    return x.reshape(x.size(0) // (num_frames * joints), num_frames, joints, channels)
