"""The residual block of FreqMixFormer (Wu et al., ACM Multimedia 2024), on `[B, T, N, C]`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph.nn.frequency_attention import FrequencyAttention
from fedgraph.nn.norm import BatchNormAct
from fedgraph.nn.residual_block import ResidualBlock
from fedgraph.nn.stgat_block import Shortcut
from fedgraph.nn.temporal_conv import Pointwise, TemporalConv
from fedgraph.ops.cpu_block import BlockKernel

BRANCHES = 5
RELU = 0.0
_TAPS = 5


class FrameAttention(nn.Module):
    """Mixes frames: out[t′] = Σ_t h[t] · σ([L α]₊[t] · [L β]₊[t′]).

    α is a frame's mean over the first half of the channels, and β its maximum over the second.
    """

    def __init__(self, num_frames: int) -> None:
        super().__init__()
        self.frame_map = nn.Linear(num_frames, num_frames)

    def forward(self, hidden: Tensor) -> Tensor:
        first, second = (half.flatten(2) for half in hidden.chunk(2, dim=3))
        pooled = torch.stack([first.mean(dim=2), second.max(dim=2).values])
        sources, targets = self.frame_map(pooled).relu()
        weights = (targets.unsqueeze(2) * sources.unsqueeze(1)).sigmoid()
        return (weights @ hidden.flatten(2)).view_as(hidden)


class FrameGate(nn.Module):
    """Scales each frame by σ(w₀ · its mean + w₁ · its maximum + b)."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2) * 2**0.5)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, hidden: Tensor) -> Tensor:
        frames = hidden.flatten(2)
        pooled = torch.stack([frames.mean(dim=2), frames.max(dim=2).values], dim=2)
        gate = ((pooled * self.weight).sum(dim=2, keepdim=True) + self.bias).sigmoid()
        return (frames * gate.to(frames.dtype)).view_as(hidden)


class TemporalBranches(nn.Module):
    """Five ways of mixing frames, side by side, each on its own projection to a fifth of the channels.

    They are two 5-tap convolutions of dilation 1 and 2, a maximum over 3 frames, `FrameAttention` and
    `FrameGate`. The first three share one matrix product and one batch norm, and the last two another
    product. The norm that ends each branch is the block's.
    """

    def __init__(self, channels: int, stride: int, out_frames: int, *, backend: str = "auto") -> None:
        super().__init__()
        width = channels // BRANCHES
        self.stride = stride
        self.local = Pointwise(channels, 3 * width, backend=backend)
        self.local_norm = BatchNormAct(3 * width, RELU, backend=backend)
        self.near = TemporalConv(width, width, _TAPS, stride, 1, backend=backend)
        self.far = TemporalConv(width, width, _TAPS, stride, 2, backend=backend)
        self.framewise = Pointwise(channels, 2 * width, stride, backend=backend)
        self.attention = FrameAttention(out_frames)
        self.attention_norm = BatchNormAct(width, backend=backend)
        self.gate = FrameGate()
        for projection in (self.local, self.framewise):
            nn.init.normal_(projection.weight, std=(2 / width) ** 0.5)

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        near, far, peak = self.local_norm(self.local(x), counts=counts).chunk(3, dim=3)
        attended, gated = self.framewise(x).chunk(2, dim=3)
        peak = F.max_pool2d(peak.permute(0, 3, 1, 2), (3, 1), (self.stride, 1), (1, 0)).permute(0, 2, 3, 1)
        attended = self.attention_norm(self.attention(attended), counts=counts)
        return torch.cat([self.near(near), self.far(far), peak, attended, self.gate(gated)], dim=3)


class FreqMixBlock(ResidualBlock):
    """Attention between joints, then mixing of frames:

        h = [BN(attention(x)) + R(x)]₊
        out = [BN(temporal(h)) + R′(x)]₊

    Each R is the identity unless the shape changes. Without `residual`, R′ is zero.
    """

    def __init__(self, attention: FrequencyAttention, stride: int, out_frames: int, residual: bool) -> None:
        super().__init__()
        channels, width, backend = attention.in_channels, attention.out_channels, attention.backend
        self.residual = residual
        self.attention = attention
        self.attention_norm = BatchNormAct(width, RELU, backend=backend)
        self.temporal = TemporalBranches(width, stride, out_frames, backend=backend)
        self.temporal_norm = BatchNormAct(width, RELU, backend=backend)
        widens = channels != width
        self.inner_shortcut = Shortcut(channels, width, backend=backend) if widens else None
        reshapes = residual and (widens or stride > 1)
        self.shortcut = Shortcut(channels, width, stride, backend=backend) if reshapes else None
        self.use_kernel(
            BlockKernel("freqmix_block", width, stride, _TAPS), (attention.num_joints, channels), backend
        )

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        """`counts[b]` says how many identical sequences `x[b]` stands for."""
        return self.compute(counts, x, self.attention(x), constants=[self.residual])

    def kernel_children(self) -> list[nn.Module]:
        return [child for child in self.children() if child is not self.attention]

    def layer_by_layer(self, counts: Tensor | None, *activations: Tensor) -> Tensor:
        x, attended = activations
        inner = x if self.inner_shortcut is None else self.inner_shortcut(x, counts)
        hidden = self.attention_norm(attended, inner, counts)
        outer = x if self.shortcut is None else self.shortcut(x, counts)
        return self.temporal_norm(self.temporal(hidden, counts), outer if self.residual else None, counts)
