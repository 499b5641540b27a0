"""The options beyond the papers that STGAT and FreqMixFormer share. All are off in the presets."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from fedgraph.errors import InputError
from fedgraph.models.base import COORDINATES, positive_int
from fedgraph.nn.joint_features import JointFeatures, stack_frames
from fedgraph.nn.temporal_readout import TemporalReadout
from fedgraph.skeleton import Layout

OPTIONS_OFF: Mapping[str, Any] = {
    "joint_features": False,
    "joint_dropout": 0.0,
    "frame_stack": 1,
    "readout": 0,
    "branch_dropout": 0.0,
}
_DILATIONS = [2, 4]


class Inputs(nn.Module):
    """What a graph network is given: coordinates or `JointFeatures`, with `frame_stack` frames in a node.

    Attributes:
        frame_channels: The size of a joint in one frame.
        node_channels: The size of a node, after `stack`.
    """

    def __init__(self, layout: Layout, plan: Mapping[str, Any], backend: str) -> None:
        super().__init__()
        self.frame_stack = plan["frame_stack"]
        self.features = (
            JointFeatures(layout, plan["joint_dropout"], backend=backend) if plan["joint_features"] else None
        )
        self.frame_channels = COORDINATES if self.features is None else JointFeatures.out_channels
        self.node_channels = self.frame_channels * self.frame_stack

    def forward(self, sequences: Tensor, counts: Tensor | None = None) -> Tensor:
        return sequences if self.features is None else self.features(sequences, counts)

    def stack(self, frames: Tensor) -> Tensor:
        return stack_frames(frames, self.frame_stack)


class TwoBranchReadout(nn.Module):
    """One `TemporalReadout` of the graph network's nodes beside one of its input frames.

    A mean over joints forgets which limb moved, and neither branch takes one. In training, each branch is
    dropped from a share `branch_dropout` of the sequences, never both at once, so that each learns to
    classify alone and the two act as an ensemble (local drop-path: Larsson et al., arXiv:1605.07648).

    Shapes:
        - input: nodes `[B, T′, N, node_channels]` and frames `[B, T, N, frame_channels]`
        - output: `[B, 4 · readout]`
    """

    def __init__(
        self, joints: int, node_channels: int, frame_channels: int, plan: Mapping[str, Any], backend: str
    ) -> None:
        super().__init__()
        self.dropout = plan["branch_dropout"]
        self.nodes = TemporalReadout(joints * node_channels, plan["readout"], [], backend=backend)
        self.frames = TemporalReadout(joints * frame_channels, plan["readout"], _DILATIONS, backend=backend)
        self.out_channels = self.nodes.out_channels + self.frames.out_channels

    def forward(self, nodes: Tensor, frames: Tensor, counts: Tensor | None = None) -> Tensor:
        branches = torch.stack([self.nodes(nodes, counts), self.frames(frames, counts)], dim=1)
        if not (self.training and self.dropout):
            return branches.flatten(1) / 2
        draws = torch.rand(len(branches), 1, 1, device=branches.device)
        kept = torch.cat([draws >= self.dropout, draws < 1 - self.dropout], dim=1).to(branches.dtype)
        return (branches * kept / kept.sum(dim=1, keepdim=True)).flatten(1)


def checked_options(plan: Mapping[str, Any]) -> dict[str, Any]:
    """The options in plain values."""
    if not isinstance(plan["joint_features"], bool):
        raise InputError(f"`joint_features` must be true or false, not {plan['joint_features']!r}.")
    return {
        "joint_features": plan["joint_features"],
        "joint_dropout": dropout_rate("joint_dropout", plan["joint_dropout"]),
        "frame_stack": positive_int("frame_stack", plan["frame_stack"]),
        "readout": 0 if plan["readout"] == 0 else positive_int("readout", plan["readout"]),
        "branch_dropout": dropout_rate("branch_dropout", plan["branch_dropout"]),
    }


def dropout_rate(name: str, value: object) -> float:
    """`value`, if it is a number from 0 to 0.5."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 0.5:
        raise InputError(f"`{name}` must be a number from 0 to 0.5, not {value!r}.")
    return float(value)
