"""The attention layer of STGAT."""

import torch
from torch import Tensor, nn

from fedgraph.errors import InputError, unknown_name
from fedgraph.nn.inputs import as_sequences, check_sizes, count_joints
from fedgraph.nn.temporal_conv import Pointwise
from fedgraph.ops import attention_layer, frame_attention, window_graph, window_mix
from fedgraph.ops.attention import reference
from fedgraph.ops.attention.layer import Weights, Wiring
from fedgraph.ops.backend import check_backend, runs_fused_on_gpu
from fedgraph.skeleton.topology import adjacency, hop_distances

GATE_INDICES = ("reference", "slot")


class STGATConv(nn.Module):
    """The attention of "Spatial Temporal Graph Attention Network for Skeleton-Based Action Recognition"
    (Hu, Liu and Feng, https://arxiv.org/abs/2208.08599).

    Joint v in frame t gathers from every joint u in each slot w of a window of τ frames around t:

        y[t, v] = b + Σ_s W_s Σ_w Σ_u A[s, w, u, v] · x[t + w − τ//2, u]
        A[s, w, u, v] = g[s, w] · softmax_v(mean_t ⟨q[t + w − τ//2, u, s], k[t, v, s]⟩ / d) + A⁰[s, w, u, v]

    The softmax of head s runs over u itself and the joints s + 1 bones away from it. The gate g compares
    a slot's mean with a projection of the neighbourhood average. The prior A⁰ is learned and dense.

    Args:
        in_channels: The size of each input node. If `heads` does not divide it, each gate sees them all.
        out_channels: The size of each output node.
        edge_index: The bones of one skeleton, `[2, bones]`. Their direction does not matter.
        num_joints: The skeleton's size. The default is one more than the largest index in `edge_index`.
        heads: The number of heads S. Each has width d = ⌈out_channels / heads⌉.
        window: The odd number of frames τ that a joint gathers from.
        gate_index: `reference` gates source (w, u) by g[s, (w·N + u) mod τ], as the authors' model and
            its checkpoints do. `slot` gates it by g[s, w], as their paper intends.
        per_frame: Leave out the mean over t, so that each frame has a graph of its own.
        backend: `auto`, `fused` or `reference`.

    Shapes:
        - input: `[nodes, in_channels]`, ordered (sequence, frame, joint), or `[B, T, N, in_channels]`
        - output: the same with `out_channels`
        - attention weights: `[B, S, τN, N]`, or `[B, T, S, τN, N]` per frame; row w·N + u, column v
    """

    mask: Tensor
    joint_shares: Tensor
    gate_slots: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_index: Tensor,
        num_joints: int | None = None,
        heads: int = 8,
        window: int = 3,
        *,
        gate_index: str = "reference",
        per_frame: bool = False,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        edge_index = torch.as_tensor(edge_index)
        joints = count_joints(edge_index, num_joints)
        check_sizes(in_channels=in_channels, out_channels=out_channels, heads=heads, window=window)
        if window % 2 == 0:
            raise InputError(f"`window` must be odd, so that it has a centre frame, but it is {window}.")
        if gate_index not in GATE_INDICES:
            raise unknown_name("gate index", gate_index, GATE_INDICES)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.num_joints = joints
        self.heads = heads
        self.window = window
        self.gate_index = gate_index
        self.per_frame = per_frame
        self.backend = check_backend(backend)

        score_channels = -(-out_channels // heads) * heads
        self.query = Pointwise(in_channels, score_channels, backend=backend)
        self.key = Pointwise(in_channels, score_channels, backend=backend)
        self.gate = Pointwise(in_channels, in_channels, backend=backend)
        self.output = Pointwise(heads * in_channels, out_channels, backend=backend)
        self.prior = nn.Parameter(torch.full((heads, window * joints, joints), 1 / joints))

        sources = torch.arange(window * joints)
        slots = sources % window if gate_index == "reference" else sources // joints
        self.register_buffer("gate_slots", slots, persistent=False)
        self.register_buffer("mask", _ring_masks(edge_index, joints, heads), persistent=False)
        self.register_buffer("joint_shares", _joint_shares(edge_index, joints), persistent=False)

    def reset_parameters(self) -> None:
        """Draw all learnable parameters afresh."""
        for projection in (self.query, self.key, self.gate, self.output):
            projection.reset_parameters()
        nn.init.constant_(self.prior, 1 / self.num_joints)

    def forward(
        self, x: Tensor, num_frames: int | None = None, return_attention_weights: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Attend within each sequence of `num_frames` frames, and on request return the graphs too."""
        sequences = as_sequences(x, num_frames, self.num_joints, self.in_channels)
        if runs_fused_on_gpu(self.backend, sequences) and not (self.per_frame or return_attention_weights):
            out = attention_layer(sequences, self._weights(), self._wiring())
            return out.view(*x.shape[:-1], self.out_channels)
        query, key = self.query(sequences), self.key(sequences)
        gate = reference.gates(sequences, self.gate.weight, self.gate.bias, self._wiring())
        scores = query, key, self.query.bias, gate, self.prior, self.mask
        projection = self.output.weight, self.output.bias
        if self.per_frame:
            out = frame_attention(sequences, *scores, *projection, backend=self.backend)
        else:
            graph = window_graph(*scores, backend=self.backend)
            out = window_mix(sequences, graph, *projection, backend=self.backend)
        out = out.reshape(*x.shape[:-1], self.out_channels)
        if not return_attention_weights:
            return out
        return out, reference.frame_graphs(*scores) if self.per_frame else graph

    def __repr__(self) -> str:
        sizes = f"num_joints={self.num_joints}, heads={self.heads}, window={self.window}"
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, {sizes})"

    def _wiring(self) -> Wiring:
        return Wiring(self.mask, self.joint_shares, self.gate_slots)

    def _weights(self) -> Weights:
        query, key, gate, output = (
            (layer.weight, layer.bias) for layer in (self.query, self.key, self.gate, self.output)
        )
        return Weights(*query, *key, *gate, self.prior, *output)


def _ring_masks(edge_index: Tensor, joints: int, heads: int) -> Tensor:
    hops = hop_distances(edge_index, joints)
    return (hops == torch.arange(1, heads + 1).view(-1, 1, 1)) | (hops == 0)


def _joint_shares(edge_index: Tensor, joints: int) -> Tensor:
    """Each joint's weight in the mean, over targets, of Δ^(−1/2) (J + I) Δ^(−1/2)."""
    linked = adjacency(edge_index, joints) + torch.eye(joints)
    scale = linked.sum(1).rsqrt()
    return scale * (linked @ scale) / joints
