"""Per-joint input features that are derived from the coordinates."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph.nn.norm import BatchNormAct
from fedgraph.ops.indexing import select
from fedgraph.skeleton import Layout

# In squared torso lengths. It keeps the norm from enlarging the jitter of a joint that never moves.
_VARIANCE_FLOOR = 1e-2
_LENGTH_FLOOR = 1e-4


class JointFeatures(nn.Module):
    """Describes each joint in each frame by 13 numbers, normalised per joint and channel.

    With r the root joint, p(v) the parent of joint v, and d[t, v] = x[t, v] − x[t − 1, v], they are

        x[t, v] − x[t, r],   unit(x[t, v] − x[t, p(v)]),   x[t, v] − mean_t x[t, v],   d[t, v],   ‖d[t, v]‖.

    Joints, bones and motion are the streams of Shi et al. (arXiv:1912.06971), here given to one network.

    Args:
        layout: The skeleton.
        dropout: In training, the chance that a joint's features are zero throughout a sequence.
        backend: `auto`, `fused` or `reference`.

    Shapes:
        - input: `[B, T, N, 3]`
        - output: `[B, T, N, 13]`
    """

    out_channels = 13
    parents: Tensor

    def __init__(self, layout: Layout, dropout: float = 0.0, *, backend: str = "auto") -> None:
        super().__init__()
        self.root = layout.root
        self.dropout = dropout
        self.norm = BatchNormAct(layout.num_joints * self.out_channels, backend=backend)
        self.norm.eps = _VARIANCE_FLOOR
        parents = [joint if parent < 0 else parent for joint, parent in enumerate(layout.parents)]
        self.register_buffer("parents", torch.tensor(parents), persistent=False)

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        """`counts[b]` says how many identical sequences `x[b]` stands for."""
        bones = x - select(x, 2, self.parents)
        velocity = x - torch.cat([x[:, :1], x[:, :-1]], dim=1)
        parts = [
            x - x[:, :, self.root : self.root + 1],
            bones / _length(bones),
            x - x.mean(dim=1, keepdim=True),
            velocity,
            _length(velocity),
        ]
        features = torch.cat(parts, dim=3)
        features = self.norm(features.flatten(2), counts=counts).view_as(features)
        if not (self.training and self.dropout):
            return features
        return features * F.dropout(features.new_ones(x.size(0), 1, x.size(2), 1), self.dropout)


def stack_frames(x: Tensor, size: int) -> Tensor:
    """Join every `size` frames of `[B, T, N, C]` into `[B, ⌈T / size⌉, N, size · C]`. Zeros pad the end."""
    if size == 1:
        return x
    if missing := -x.size(1) % size:
        x = F.pad(x, (0, 0, 0, 0, 0, missing))
    return x.unflatten(1, (-1, size)).transpose(2, 3).flatten(3)


def _length(vectors: Tensor) -> Tensor:
    """The floor keeps the gradient finite at zero."""
    return (vectors.square().sum(dim=3, keepdim=True) + _LENGTH_FLOOR).sqrt()
