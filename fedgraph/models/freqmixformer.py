"""The Frequency-aware Mixed Transformer."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from fedgraph.errors import InputError
from fedgraph.models.absent import distinct_sequences
from fedgraph.models.base import SkeletonModel, positive_ints
from fedgraph.models.options import OPTIONS_OFF, Inputs, TwoBranchReadout, checked_options
from fedgraph.nn.freqmix_block import BRANCHES, RELU, FreqMixBlock
from fedgraph.nn.frequency_attention import GROUPS, SUBSETS, FrequencyAttention
from fedgraph.nn.norm import BatchNormAct
from fedgraph.nn.temporal_conv import Pointwise, TemporalConv
from fedgraph.ops import pointwise
from fedgraph.ops.precision import autocast
from fedgraph.skeleton import Layout, LayoutLike
from fedgraph.skeleton.topology import parents

_SHARED = {"dct_axis": "joints", "ancestor": 0, **OPTIONS_OFF}
_WIDTH_STEP = BRANCHES * GROUPS
_ATTENTION_HEADS = {".attention.prior": SUBSETS * GROUPS, ".self_map.weight": 1, ".cross_map.weight": 1}


class FreqMixFormer(SkeletonModel):
    """The model of "Frequency Guidance Matters: Skeletal Action Recognition by Frequency-Aware Mixed
    Transformer" (Wu et al., ACM Multimedia 2024).

    An embedding, stages of `FreqMixBlock`s that each halve the frame rate of the one before, and a linear
    classifier of all stages' mean outputs. Its parameters depend on `num_frames` and `num_persons`, so
    clips must have those. It takes `SkeletonModel`'s arguments, and these as `**architecture`:

    Args:
        widths: Each stage's width, a multiple of 40.
        depths: Each stage's number of blocks.
        dct_axis: As for `FrequencyAttention`.
        ancestor: If not 0, each joint is taken relative to its ancestor that many bones nearer the root.
            1 and 2 give the authors' bone streams.
        joint_features, joint_dropout, frame_stack: Beyond the paper: see `options.Inputs`.
        readout, branch_dropout: Beyond the paper: if not 0, the width of an `options.TwoBranchReadout`
            that replaces the mean over frames and joints.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "tiny": {"widths": [40, 80], "depths": [1, 1], **_SHARED},
        "small": {"widths": [40, 80, 160], "depths": [2, 2, 2], **_SHARED},
        "paper": {"widths": [80, 160, 320], "depths": [4, 3, 3], **_SHARED},
    }
    preset_frames: ClassVar[Mapping[str, int]] = {"tiny": 32, "small": 64, "paper": 64}

    def __init__(self, layout: LayoutLike, num_classes: int, size: str = "tiny", **options: Any) -> None:
        super().__init__(layout, num_classes, size, **options)
        self.architecture = plan = _checked(self.architecture)
        widths, depths = plan["widths"], plan["depths"]
        self.inputs = Inputs(self.layout, plan, self.backend)
        self.embedding = JointEmbedding(
            self.layout,
            self.num_persons,
            self.inputs.node_channels,
            widths[0],
            plan["ancestor"],
            self.backend,
        )
        self.blocks = nn.ModuleList()
        channels, frames = widths[0], -(-self.num_frames // plan["frame_stack"])
        for stage, (width, depth) in enumerate(zip(widths, depths, strict=True)):
            for stride in [2 if stage else 1] + [1] * (depth - 1):
                attention = FrequencyAttention(
                    channels,
                    width,
                    self.layout.edge_index,
                    self.layout.num_joints,
                    root=self.layout.root,
                    dct_axis=plan["dct_axis"],
                    backend=self.backend,
                )
                channels, frames = width, -(-frames // stride)
                self.blocks.append(FreqMixBlock(attention, stride, frames, residual=len(self.blocks) > 0))
        self.stage_ends = [end - 1 for end in accumulate(depths)]
        self.taps = nn.ModuleList(
            StageTap(width, channels, 2 ** (len(widths) - 1 - stage), self.backend)
            for stage, width in enumerate(widths[:-1])
        )
        self.readout: TwoBranchReadout | None = None
        if plan["readout"]:
            joints = self.layout.num_joints
            self.readout = TwoBranchReadout(joints, channels, self.inputs.frame_channels, plan, self.backend)
            self.classifier = nn.Linear(self.readout.out_channels, self.num_classes)
        else:
            self.classifier = nn.Linear(channels, self.num_classes)
            nn.init.normal_(self.classifier.weight, std=(2 / self.num_classes) ** 0.5)
        for module in self.modules():
            if isinstance(module, Pointwise | TemporalConv):
                nn.init.zeros_(module.bias)

    def features(self, batch: Data | Tensor) -> Tensor:
        clips = self.clips(batch)
        frames, counts = clips.flatten(0, 1), None
        if distinct := distinct_sequences(clips, self.backend, by_person=True):
            frames, counts = distinct.keep(frames), distinct.counts
        frames = self.inputs(frames, counts)
        # The embedding has statistics for each person, so it needs them all.
        x = self._embed(frames if distinct is None else distinct.expand(frames))
        if distinct is not None:
            x = distinct.keep(x)
        stages = []
        for index, block in enumerate(self.blocks):
            x = block(x, counts)
            if index in self.stage_ends:
                stages.append(x)
        outputs = [*(tap(stage, counts) for tap, stage in zip(self.taps, stages, strict=False)), x]
        if self.readout is None:
            sums = torch.stack([output.sum(dim=(1, 2), dtype=clips.dtype) for output in outputs])
            pooled = sums.sum(dim=0) / (x.size(1) * x.size(2))
        else:
            pooled = self.readout(torch.stack(outputs).sum(dim=0), frames, counts).to(clips.dtype)
        if distinct is not None:
            pooled = distinct.expand(pooled)
        return pooled.unflatten(0, clips.shape[:2]).mean(dim=1)

    def attention_heads(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Each block's L_self and L_cross as one head each, and its 24 learned graphs Γ."""
        return {
            key: state[key].reshape(heads, -1)
            for key in state
            for ending, heads in _ATTENTION_HEADS.items()
            if key.endswith(ending)
        }

    def attention_map(self, batch: Data | Tensor) -> Tensor:
        """The graphs' mean over blocks, subsets, channels and the persons present, in evaluation mode."""
        clips = self.clips(batch)
        present = clips.flatten(0, 1).flatten(1).any(dim=1)
        maps = []
        with self.evaluating():
            x = self._embed(self.inputs(clips.flatten(0, 1)))
            x = x[present] if present.any() else x
            for block in self.blocks:
                _, graphs = block.get_submodule("attention")(x, return_attention_weights=True)
                maps.append(graphs.mean(dim=(0, 1, 2)))
                x = block(x)
        return torch.stack(maps).mean(dim=0)

    def clips(self, batch: Data | Tensor) -> Tensor:
        clips = super().clips(batch)
        persons, frames = clips.shape[1:3]
        if (persons, frames) != (self.num_persons, self.num_frames):
            raise InputError(
                f"This FreqMixFormer has weights for {self.num_frames} frames of {self.num_persons} "
                f"person(s), but the clips have {frames} frames of {persons}. Build it with "
                f"`num_frames={frames}, num_persons={persons}`, or resample and pad the clips."
            )
        return clips

    def _embed(self, frames: Tensor) -> Tensor:
        return self.embedding(self.inputs.stack(frames).unflatten(0, (-1, self.num_persons)))


class JointEmbedding(nn.Module):
    """An affine map of the coordinates plus a vector per joint, normalised per (person, joint, channel)."""

    relative: Tensor

    def __init__(
        self, layout: Layout, num_persons: int, in_channels: int, width: int, ancestor: int, backend: str
    ) -> None:
        super().__init__()
        self.ancestor = ancestor
        self.coordinates = nn.Linear(in_channels, width)
        self.joints = nn.Parameter(torch.randn(layout.num_joints, width))
        self.norm = BatchNormAct(num_persons * layout.num_joints * width, backend=backend)
        self.register_buffer("relative", _relative_to_ancestors(layout, ancestor), persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        """From `[clips, persons, T, N, in_channels]` to `[clips · persons, T, N, width]`."""
        # In 16 bits, the joints' vectors would drown the small movements that the norm then enlarges.
        with torch.autocast(clips.device.type, enabled=False):
            coordinates = clips.transpose(1, 2)
            if self.ancestor:
                coordinates = self.relative @ coordinates
            # Of so few inputs, torch's own product is slow to give the weight's gradient.
            affine = self.coordinates.weight, self.coordinates.bias
            projected = pointwise(coordinates.flatten(0, 1), *affine, backend=self.norm.backend)
            embedded = projected.unflatten(0, coordinates.shape[:2]) + self.joints
            normalised = self.norm(embedded.flatten(2)).view_as(embedded)
        return autocast(normalised).transpose(1, 2).flatten(0, 1)


class StageTap(nn.Module):
    """Brings an earlier stage's output to the last one's frame rate and width."""

    def __init__(self, in_channels: int, out_channels: int, frames_per_group: int, backend: str) -> None:
        super().__init__()
        self.frames_per_group = frames_per_group
        self.conv = Pointwise(in_channels, out_channels, backend=backend)
        self.norm = BatchNormAct(out_channels, RELU, backend=backend)

    def forward(self, x: Tensor, counts: Tensor | None) -> Tensor:
        pooled = F.avg_pool2d(x.permute(0, 3, 1, 2), (self.frames_per_group, 1), ceil_mode=True)
        return self.norm(self.conv(pooled.permute(0, 2, 3, 1)), counts=counts)


def _relative_to_ancestors(layout: Layout, generations: int) -> Tensor:
    """The `[N, N]` matrix that subtracts from each joint its ancestor, if it has one that far up."""
    identity = torch.eye(layout.num_joints)
    if generations == 0:
        return identity
    parent = torch.tensor(parents(layout.edge_index, layout.num_joints, layout.root))
    to_parent = (parent.unsqueeze(1) == torch.arange(layout.num_joints)).to(identity.dtype)
    return identity - torch.linalg.matrix_power(to_parent, generations)


def _checked(architecture: Mapping[str, Any]) -> dict[str, Any]:
    """The architecture in plain values. `FrequencyAttention` checks `dct_axis`."""
    plan = {
        **architecture,
        **checked_options(architecture),
        **{name: positive_ints(name, architecture[name]) for name in ("widths", "depths")},
    }
    if len(plan["widths"]) != len(plan["depths"]):
        raise InputError(
            f"`widths` {plan['widths']} and `depths` {plan['depths']} need one entry per stage. Set both."
        )
    if any(width % _WIDTH_STEP for width in plan["widths"]):
        raise InputError(f"`widths` must be multiples of {_WIDTH_STEP}, not {plan['widths']}.")
    if type(plan["ancestor"]) is not int or plan["ancestor"] < 0:
        raise InputError(f"`ancestor` must be a whole number of at least 0, not {plan['ancestor']!r}.")
    return plan
