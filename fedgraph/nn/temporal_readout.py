"""A readout that keeps which joint moved."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph.nn.norm import BatchNormAct

_RELU = 0.0
_TAPS = 3


class TemporalReadout(nn.Module):
    """Projects all joints of a frame together, convolves along frames, and pools over them.

        h₀[t] = ReLU(BN(W · [x[t, 1], …, x[t, N]]))
        hᵢ = ReLU(BN(convᵢ(hᵢ₋₁)) + hᵢ₋₁)
        out = [mean_t h[t], max_t h[t]]

    The residual convolutions have three taps and growing dilations, as in Bai, Kolter and Koltun
    (arXiv:1803.01271), but they are not causal.

    Args:
        in_channels: The size of a frame: joints times channels.
        width: The size of h.
        dilations: One for each convolution.
        backend: `auto`, `fused` or `reference`.

    Shapes:
        - input: `[B, T, N, C]`
        - output: `[B, 2 · width]`
    """

    def __init__(self, in_channels: int, width: int, dilations: list[int], *, backend: str = "auto") -> None:
        super().__init__()
        self.out_channels = 2 * width
        self.dilations = dilations
        self.projection = nn.Linear(in_channels, width, bias=False)
        self.projection_norm = BatchNormAct(width, _RELU, backend=backend)
        # At these sizes a product with the stacked taps is faster than Conv1d, and keeps channels last.
        self.convs = nn.ModuleList(nn.Linear(_TAPS * width, width, bias=False) for _ in dilations)
        self.norms = nn.ModuleList(BatchNormAct(width, _RELU, backend=backend) for _ in dilations)

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        """`counts[b]` says how many identical sequences `x[b]` stands for."""
        hidden = self.projection_norm(self.projection(x.flatten(2)), counts=counts)
        frames = hidden.size(1)
        for conv, norm, dilation in zip(self.convs, self.norms, self.dilations, strict=True):
            padded = F.pad(hidden, (0, 0, dilation, dilation))
            taps = torch.cat([padded[:, :frames], hidden, padded[:, 2 * dilation :]], dim=2)
            hidden = norm(conv(taps), hidden, counts)
        return torch.cat([hidden.mean(dim=1), hidden.amax(dim=1)], dim=1)
