"""The Spatial Temporal Graph Attention Network."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from fedgraph.errors import InputError
from fedgraph.models.absent import distinct_sequences
from fedgraph.models.base import SkeletonModel, positive_int, positive_ints
from fedgraph.models.options import OPTIONS_OFF, Inputs, TwoBranchReadout, checked_options
from fedgraph.nn.stgat_block import MotionEmbedding, PointwiseEmbedding, STGATBlock
from fedgraph.nn.stgat_conv import STGATConv
from fedgraph.skeleton import LayoutLike

_SHARED = {
    "heads": 8,
    "window": 3,
    "taps": 7,
    "gate_index": "reference",
    "per_frame": False,
    "joint_embedding": False,
    **OPTIONS_OFF,
}
_ATTENTION_PARAMETERS = (".attention.query.weight", ".attention.key.weight", ".attention.prior")
_NARROWEST_EMBEDDING = 8


class STGAT(SkeletonModel):
    """The model of "Spatial Temporal Graph Attention Network for Skeleton-Based Action Recognition"
    (Hu, Liu and Feng, https://arxiv.org/abs/2208.08599).

    An embedding of the coordinates and their motion, a stack of `STGATBlock`s, a mean over persons,
    frames and joints, and a linear classifier. No parameter depends on the number of frames or persons.
    It takes `SkeletonModel`'s arguments, and these as `**architecture`:

    Args:
        embedding: The width of the embedding.
        widths: Each block's output width.
        strides: Each block's stride along frames.
        taps: The odd length of the temporal convolutions.
        joint_embedding: Beyond the paper: add a learned vector for each joint to the embedding. Without
            it, a node knows which joint it is only from where it lies.
        heads, window, gate_index, per_frame: As for `STGATConv`.
        joint_features, joint_dropout, frame_stack: Beyond the paper: see `options.Inputs`.
        readout, branch_dropout: Beyond the paper: if not 0, the width of an `options.TwoBranchReadout`
            that replaces the mean over frames and joints.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "tiny": {"embedding": 32, "widths": [32, 32, 64], "strides": [1, 1, 2], **_SHARED},
        "small": {"embedding": 64, "widths": [64, 64, 128, 128], "strides": [1, 1, 2, 1], **_SHARED},
        "paper": {
            "embedding": 64,
            "widths": [64, 64, 128, 128, 256, 256, 256, 256],
            "strides": [1, 1, 2, 1, 2, 1, 1, 1],
            **_SHARED,
        },
    }
    preset_frames: ClassVar[Mapping[str, int]] = {"tiny": 32, "small": 64, "paper": 128}

    def __init__(self, layout: LayoutLike, num_classes: int, size: str = "tiny", **options: Any) -> None:
        super().__init__(layout, num_classes, size, **options)
        self.architecture = plan = _checked(self.architecture)
        channels = plan["embedding"]
        self.inputs = Inputs(self.layout, plan, self.backend)
        embedding = PointwiseEmbedding if plan["joint_features"] else MotionEmbedding
        self.embedding = embedding(self.inputs.node_channels, channels, backend=self.backend)
        joints = self.layout.num_joints
        self.joint_embedding = (
            nn.Parameter(torch.randn(joints, channels)) if plan["joint_embedding"] else None
        )
        self.blocks = nn.ModuleList()
        for width, stride in zip(plan["widths"], plan["strides"], strict=True):
            attention = STGATConv(
                channels,
                width,
                self.layout.edge_index,
                joints,
                plan["heads"],
                plan["window"],
                gate_index=plan["gate_index"],
                per_frame=plan["per_frame"],
                backend=self.backend,
            )
            self.blocks.append(STGATBlock(attention, plan["taps"], stride))
            channels = width
        self.readout: TwoBranchReadout | None = None
        if plan["readout"]:
            self.readout = TwoBranchReadout(joints, channels, self.inputs.frame_channels, plan, self.backend)
            self.classifier = nn.Linear(self.readout.out_channels, self.num_classes)
        else:
            self.classifier = nn.Linear(channels, self.num_classes)
            nn.init.xavier_normal_(self.classifier.weight)
            nn.init.zeros_(self.classifier.bias)

    def features(self, batch: Data | Tensor) -> Tensor:
        clips = self.clips(batch)
        sequences, counts = clips.flatten(0, 1), None
        if distinct := distinct_sequences(clips, self.backend):
            sequences, counts = distinct.keep(sequences), distinct.counts
        frames = self.inputs(sequences, counts)
        x = self._embed(frames, counts)
        for block in self.blocks:
            x = block(x, counts)
        if self.readout is None:
            # Unlike a mean's, a sum's gradient is a view, which saves a pass over the activations.
            pooled = x.sum((1, 2), dtype=clips.dtype) / (x.size(1) * x.size(2))
        else:
            pooled = self.readout(x, frames, counts).to(clips.dtype)
        if distinct:
            pooled = distinct.expand(pooled)
        return pooled.unflatten(0, clips.shape[:2]).mean(1)

    def attention_heads(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Each block's query weight, key weight and prior."""
        heads = self.architecture["heads"]
        return {key: state[key].reshape(heads, -1) for key in state if key.endswith(_ATTENTION_PARAMETERS)}

    def attention_map(self, batch: Data | Tensor) -> Tensor:
        """The graphs' mean over blocks, heads, slots and the persons present, in evaluation mode."""
        sequences = self.clips(batch).flatten(0, 1)
        present = sequences.flatten(1).any(1)
        joints = self.layout.num_joints
        with self.evaluating():
            x = self._embed(self.inputs(sequences[present] if present.any() else sequences))
            maps = []
            for block in self.blocks:
                _, graphs = block.get_submodule("attention")(x, return_attention_weights=True)
                maps.append(graphs.reshape(-1, joints, joints).mean(0))
                x = block(x)
        return torch.stack(maps).mean(0)

    def _embed(self, frames: Tensor, counts: Tensor | None = None) -> Tensor:
        x = self.embedding(self.inputs.stack(frames), counts)
        return x if self.joint_embedding is None else x + self.joint_embedding.to(x.dtype)


def _checked(architecture: Mapping[str, Any]) -> dict[str, Any]:
    """The architecture in plain values. `STGATConv` checks the rest of its own settings."""
    plan = {**architecture, **checked_options(architecture)}
    for name in ("embedding", "heads", "window", "taps"):
        plan[name] = positive_int(name, plan[name])
    for name in ("widths", "strides"):
        plan[name] = positive_ints(name, plan[name])
    if len(plan["widths"]) != len(plan["strides"]):
        raise InputError(
            f"`widths` {plan['widths']} and `strides` {plan['strides']} need one entry per block. Set both."
        )
    if plan["embedding"] < _NARROWEST_EMBEDDING:
        raise InputError(f"`embedding` must be at least {_NARROWEST_EMBEDDING}, not {plan['embedding']}.")
    if plan["taps"] % 2 == 0:
        raise InputError(f"`taps` must be odd, not {plan['taps']}.")
    for name in ("per_frame", "joint_embedding"):
        if not isinstance(plan[name], bool):
            raise InputError(f"`{name}` must be true or false, not {plan[name]!r}.")
    return plan
