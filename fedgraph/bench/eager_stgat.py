"""STGAT written the straightforward way, from `Conv2d` and `einsum`: the baseline.

Tensors are `[samples, channels, frames, joints]`, and parameters have the names of the authors'
checkpoints, so `load_authors_weights` copies this model into ours.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph.skeleton import Layout
from fedgraph.skeleton.topology import adjacency, hop_distances

SLOPE = 0.1


def conv_norm(in_channels: int, out_channels: int, taps: int = 1, stride: int = 1) -> nn.Sequential:
    """A convolution along time, then batch norm."""
    conv = nn.Conv2d(in_channels, out_channels, (taps, 1), stride=(stride, 1), padding=(taps // 2, 0))
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels))


def unfold_window(x: Tensor, window: int) -> Tensor:
    """Each frame beside its neighbours, `[B, C, T, window · N]`."""
    frames = x.size(2)
    padded = F.pad(x, (0, 0, window // 2, window // 2))
    return torch.cat([padded[:, :, slot : slot + frames] for slot in range(window)], dim=3)


def head_masks(layout: Layout, heads: int) -> Tensor:
    """Each joint itself and, for head s, the joints s + 1 bones away, `[S, N, N]`."""
    hops = hop_distances(layout.edge_index, layout.num_joints)
    return torch.stack([(hops == 0) | (hops == head + 1) for head in range(heads)])


def eager_graph(query: Tensor, key: Tensor, gate: Tensor, prior: Tensor, mask: Tensor) -> Tensor:
    """The graph `[B, S, τN, N]`, from queries on the unfolded window."""
    heads, channels, frames = mask.size(0), key.size(1), key.size(2)
    query, key = query.unflatten(1, (heads, -1)), key.unflatten(1, (heads, -1))
    scores = torch.einsum("bsetu,bsetv->bsuv", query, key) / (channels // heads * frames)
    window_mask = mask.repeat(1, scores.size(2) // mask.size(1), 1)
    return gate.unsqueeze(-1) * scores.masked_fill(~window_mask, -torch.inf).softmax(dim=-1) + prior


def eager_aggregate(unfolded: Tensor, graph: Tensor) -> Tensor:
    """Every head's aggregate, side by side, `[B, S · C, T, N]`."""
    return torch.einsum("bctu,bsuv->bsctv", unfolded, graph).flatten(1, 2)


class EagerAttention(nn.Module):
    """The attention of one block, up to its output projection."""

    mask: Tensor
    average: Tensor

    def __init__(self, in_channels: int, out_channels: int, layout: Layout, heads: int, window: int) -> None:
        super().__init__()
        joints = layout.num_joints
        self.heads, self.window = heads, window
        self.in_nets_upfold = nn.Conv2d(in_channels, out_channels, 1)
        self.in_nets = nn.Conv2d(in_channels, out_channels, 1)
        self.diff_net = nn.Conv2d(in_channels, in_channels, 1)
        self.attention0s = nn.Parameter(torch.full((1, heads, window * joints, joints), 1 / joints))
        self.out_nets = conv_norm(heads * in_channels, out_channels)
        linked = adjacency(layout.edge_index, joints) + torch.eye(joints)
        scale = linked.sum(dim=0).rsqrt()
        self.register_buffer("average", scale.unsqueeze(1) * linked * scale, persistent=False)
        self.register_buffer("mask", head_masks(layout, heads), persistent=False)

    def attend(self, x: Tensor) -> Tensor:
        samples, joints = x.size(0), x.size(3)
        unfolded = unfold_window(x, self.window)
        context = self.diff_net(torch.einsum("bctu,uv->bctv", x, self.average))
        contrast = context.unsqueeze(3) - unfolded.unflatten(3, (self.window, joints))
        gate = contrast.mean(dim=(2, 4)).view(samples, self.heads, -1, self.window).mean(dim=2).sigmoid()
        query, key = self.in_nets_upfold(unfolded), self.in_nets(x)
        graph = eager_graph(query, key, gate.repeat(1, 1, joints), self.attention0s, self.mask)
        return self.out_nets[0](eager_aggregate(unfolded, graph))

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(x)


class EagerBlock(EagerAttention):
    """Attention, feed-forward and temporal convolution, each with its residual."""

    def __init__(
        self, in_channels: int, out_channels: int, stride: int, layout: Layout, heads: int, window: int
    ) -> None:
        super().__init__(in_channels, out_channels, layout, heads, window)
        self.ff_nets = conv_norm(out_channels, out_channels)
        self.out_nett = conv_norm(out_channels, out_channels, taps=7, stride=stride)
        same = in_channels == out_channels and stride == 1
        self.downs1 = nn.Identity() if same else conv_norm(in_channels, out_channels)
        self.downs2 = nn.Identity() if same else conv_norm(in_channels, out_channels)
        self.downt2 = nn.Identity() if same else conv_norm(out_channels, out_channels, stride=stride)

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.leaky_relu_(self.out_nets[1](self.attend(x)) + self.downs1(x), SLOPE)
        hidden = F.leaky_relu_(self.ff_nets(hidden) + self.downs2(x), SLOPE)
        return F.leaky_relu_(self.out_nett(hidden) + self.downt2(hidden), SLOPE)


class EagerSTGAT(nn.Module):
    """The whole model, on clips of shape `[clips, persons, frames, joints, 3]`."""

    def __init__(
        self,
        layout: Layout,
        num_classes: int,
        widths: Sequence[int],
        strides: Sequence[int],
        embedding: int,
        heads: int = 8,
        window: int = 3,
        joint_embedding: bool = False,
    ) -> None:
        super().__init__()
        self.input_map = conv_norm(3, embedding // 2)
        self.diff_map1, self.diff_map2, self.diff_map3, self.diff_map4 = (
            conv_norm(3, embedding // 8) for _ in range(4)
        )
        self.joint_embedding = (
            nn.Parameter(torch.randn(layout.num_joints, embedding)) if joint_embedding else None
        )
        shapes = zip([embedding, *widths], widths, strides, strict=False)
        self.graph_layers = nn.Sequential(*(EagerBlock(*shape, layout, heads, window) for shape in shapes))
        self.fc = nn.Linear(widths[-1], num_classes)

    def forward(self, clips: Tensor) -> Tensor:
        x = clips.flatten(0, 1).permute(0, 3, 1, 2).contiguous()
        by_one, by_two = x[:, :, 1:] - x[:, :, :-1], x[:, :, 2:] - x[:, :, :-2]
        signals = [
            self.input_map(x),
            self.diff_map1(F.pad(by_one, (0, 0, 1, 0))),
            self.diff_map2(F.pad(by_two, (0, 0, 2, 0))),
            self.diff_map3(F.pad(-by_one, (0, 0, 0, 1))),
            self.diff_map4(F.pad(-by_two, (0, 0, 0, 2))),
        ]
        x = F.leaky_relu_(torch.cat(signals, dim=1), SLOPE)
        x = self.graph_layers(
            x if self.joint_embedding is None else x + self.joint_embedding.t().unsqueeze(1)
        )
        return self.fc(x.mean(dim=(2, 3)).unflatten(0, clips.shape[:2]).mean(dim=1))
