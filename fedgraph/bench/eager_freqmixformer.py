"""FreqMixFormer written the straightforward way: the DCT before pooling, and a map per channel.

Tensors are `[samples, channels, frames, joints]`, and parameters have the names of the authors'
checkpoints, so `load_authors_weights` copies this model into ours.
"""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from fedgraph.bench.eager_stgat import conv_norm
from fedgraph.nn.cosine_transform import dct, idct
from fedgraph.nn.frequency_attention import GROUPS, QUARTERS, SUBSETS, frequency_operator, tree_graphs
from fedgraph.skeleton import Layout

_TAPS = ("first_tram", "second_tram")


def named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def rank_one_map(linear: nn.Module, rows: Tensor, columns: Tensor) -> Tensor:
    return torch.einsum("bu,bv->buv", linear(rows).relu(), linear(columns).relu()).softmax(dim=-1)


class EagerFrequencyAttention(nn.Module):
    """The spatial unit up to its channel gate."""

    tree: Tensor
    operator: Tensor

    def __init__(self, in_channels: int, out_channels: int, layout: Layout) -> None:
        super().__init__()
        joints = layout.num_joints
        tree = tree_graphs(layout.edge_index, joints, layout.root).float()
        self.conv = nn.Conv2d(in_channels, SUBSETS * out_channels, 1)
        self.Spa_Att = nn.ModuleDict({"linear": nn.Linear(joints, joints)})
        self.linear = nn.Linear(joints, joints)
        self.A_GEME = nn.Parameter(tree.unsqueeze(1).repeat(1, GROUPS, 1, 1))
        self.ChaRef_conv = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.register_buffer("tree", tree, persistent=False)
        self.register_buffer("operator", frequency_operator(joints), persistent=False)

    def maps_per_channel(self, values: Tensor, cross_weight: Tensor | float) -> Tensor:
        """One subset's mixed maps in one domain, `[B, C′, N, N]`."""
        halves = [half.mean(dim=(1, 2)) for half in values.chunk(2 * QUARTERS, dim=1)]
        first, second = halves[0::2], halves[1::2]
        cross = [rank_one_map(self.linear, second[i], first[i + 1]) for i in range(QUARTERS - 1)]
        maps = []
        for i in range(QUARTERS):
            own = rank_one_map(self.Spa_Att["linear"], first[i], second[i])
            mixed = own / 2 + cross_weight * sum(cross[max(i - 1, 0) : i + 1]) / 4
            maps.append(mixed.unsqueeze(1).expand(-1, values.size(1) // QUARTERS, -1, -1))
        return torch.cat(maps, dim=1)

    def attend(self, x: Tensor) -> Tensor:
        values = self.conv(x).unflatten(1, (SUBSETS, -1))
        graphs = []
        for k, subset in enumerate(values.unbind(dim=1)):
            spectral = idct(self.maps_per_channel(dct(subset), self.operator))
            static = self.tree[k] + self.A_GEME[k].repeat(subset.size(1) // GROUPS, 1, 1)
            graphs.append((self.maps_per_channel(subset, 1.0) + spectral) / 2 + static)
        mixed = torch.einsum("bkctu,bkcuv->bctv", values, torch.stack(graphs, dim=1))
        gate = self.ChaRef_conv(mixed.mean(dim=(2, 3)).unsqueeze(1)).sigmoid()
        return mixed * (1 + gate.squeeze(1)[:, :, None, None])

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(x)


class EagerSpatialUnit(EagerFrequencyAttention):
    def __init__(self, in_channels: int, out_channels: int, layout: Layout) -> None:
        super().__init__(in_channels, out_channels, layout)
        self.bn = nn.BatchNorm2d(out_channels)
        self.down = nn.Identity() if in_channels == out_channels else conv_norm(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn(self.attend(x)) + self.down(x)).relu_()


class EagerFrameAttention(nn.Module):
    def __init__(self, in_channels: int, width: int, stride: int, out_frames: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, width, 1, stride=(stride, 1))
        self.linear = nn.Linear(out_frames, out_frames)
        self.bn = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.conv(x)
        first, second = hidden.chunk(2, dim=1)
        rows, columns = self.linear(first.mean(dim=(1, 3))), self.linear(second.amax(dim=(1, 3)))
        weights = torch.einsum("bt,bs->bts", rows.relu(), columns.relu()).sigmoid()
        return self.bn(torch.einsum("bctv,bts->bcsv", hidden, weights))


class EagerFrameGate(nn.Module):
    def __init__(self, in_channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, width, 1, stride=(stride, 1))
        self.combine_conv = nn.Conv2d(2, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.conv(x)
        pooled = [hidden.mean(dim=(1, 3), keepdim=True), hidden.amax(dim=(1, 3), keepdim=True)]
        return hidden * self.combine_conv(torch.cat(pooled, dim=1)).sigmoid()


class EagerTemporalUnit(nn.Module):
    def __init__(self, channels: int, stride: int, out_frames: int) -> None:
        super().__init__()
        width = channels // 5

        def branch(*rest: nn.Module) -> nn.Sequential:
            return nn.Sequential(*conv_norm(channels, width), nn.ReLU(inplace=True), *rest)

        def dilated(dilation: int) -> nn.Sequential:
            conv = nn.Conv2d(width, width, (5, 1), (stride, 1), (2 * dilation, 0), (dilation, 1))
            return named(conv=conv, bn=nn.BatchNorm2d(width))

        self.branches = nn.ModuleList(
            [
                branch(dilated(1)),
                branch(dilated(2)),
                branch(nn.MaxPool2d((3, 1), (stride, 1), (1, 0)), nn.BatchNorm2d(width)),
                nn.Sequential(
                    EagerFrameAttention(channels, width, stride, out_frames), nn.BatchNorm2d(width)
                ),
                nn.Sequential(EagerFrameGate(channels, width, stride), nn.BatchNorm2d(width)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], dim=1)


class EagerBlock(nn.Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        stride: int,
        out_frames: int,
        layout: Layout,
        residual: bool,
    ) -> None:
        super().__init__()
        self.spa_mixf = EagerSpatialUnit(in_channels, out_channels, layout)
        self.tem_mixf = EagerTemporalUnit(out_channels, stride, out_frames)
        self.residual: nn.Module | None = nn.Identity() if residual else None
        if stride > 1:
            conv, norm = conv_norm(in_channels, out_channels, stride=stride)
            self.residual = named(conv=conv, bn=norm)

    def forward(self, x: Tensor) -> Tensor:
        out = self.tem_mixf(self.spa_mixf(x))
        return (out if self.residual is None else out + self.residual(x)).relu_()


class EagerFreqMixFormer(nn.Module):
    """The whole model, of up to three stages, on clips of shape `[clips, persons, frames, joints, 3]`."""

    def __init__(
        self,
        layout: Layout,
        num_classes: int,
        num_frames: int,
        num_persons: int,
        widths: Sequence[int] = (80, 160, 320),
        depths: Sequence[int] = (4, 3, 3),
    ) -> None:
        super().__init__()
        channels, frames = widths[0], num_frames
        self.stage_ends = list(accumulate(depths))
        self.to_joint_embedding = nn.Linear(3, channels)
        self.pos_embedding = nn.Parameter(torch.randn(1, layout.num_joints, channels))
        self.data_bn = nn.BatchNorm1d(num_persons * layout.num_joints * channels)
        block_widths = [width for width, depth in zip(widths, depths, strict=True) for _ in range(depth)]
        for number, width in enumerate(block_widths, start=1):
            stride = 2 if number - 1 in self.stage_ends else 1
            frames = -(-frames // stride)
            self.add_module(f"l{number}", EagerBlock(channels, width, stride, frames, layout, number > 1))
            channels = width
        for stage, width in enumerate(widths[:-1]):
            pool = nn.AvgPool2d((2 ** (len(widths) - 1 - stage), 1), ceil_mode=True)
            self.add_module(
                _TAPS[stage], nn.Sequential(pool, *conv_norm(width, channels), nn.ReLU(inplace=True))
            )
        self.fc = nn.Linear(channels, num_classes)

    def forward(self, clips: Tensor) -> Tensor:
        count, persons, frames, joints, _ = clips.shape
        x = (self.to_joint_embedding(clips) + self.pos_embedding).permute(0, 1, 3, 4, 2)
        x = self.data_bn(x.reshape(count, -1, frames)).view(count * persons, joints, -1, frames)
        outputs = [x.permute(0, 2, 3, 1).contiguous()]
        for number in range(1, self.stage_ends[-1] + 1):
            outputs.append(self.get_submodule(f"l{number}")(outputs[-1]))
        x = outputs[-1]
        for name, end in zip(_TAPS, self.stage_ends[:-1], strict=False):
            x = x + self.get_submodule(name)(outputs[end])
        return self.fc(x.mean(dim=(2, 3)).view(count, persons, -1).mean(dim=1))
