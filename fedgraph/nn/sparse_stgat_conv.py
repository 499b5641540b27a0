"""STGAT's attention on edge lists, for graphs too large for N × N tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.index import index2ptr
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import remove_self_loops, segment, softmax, to_undirected

from fedgraph.errors import InputError, unknown_name
from fedgraph.nn.inputs import as_sequences, check_sizes, count_joints
from fedgraph.nn.stgat_conv import GATE_INDICES
from fedgraph.nn.temporal_conv import Pointwise


class SparseSTGATConv(MessagePassing):
    """`STGATConv` as message passing. Head s has an edge from each joint to itself and to those s + 1
    bones away, and time and memory grow with the number of these edges.

    It computes the equation of `STGATConv`, with the prior A⁰ on those edges alone, and takes its arguments
    but `backend`. It calls torch-scatter where that is installed. On skeletons, `STGATConv` is much faster.

    Args:
        dense_prior: Give every head an edge for every pair of joints, to carry A⁰. The layer then equals
            `STGATConv`, and is no longer sparse.

    Attributes:
        edges: The head, source and target of each edge, `[3, E]`.
        prior: A⁰, `[E, τ]`.

    Shapes:
        - input: `[nodes, in_channels]`, ordered (sequence, frame, joint), or `[B, T, N, in_channels]`
        - output: the same with `out_channels`
        - attention weights: `edges`, and their weights `[E, B, τ]`, or `[E, B, T, τ]` per frame
    """

    edges: Tensor
    in_ring: Tensor
    source_ptr: Tensor
    by_target: Tensor
    target_ptr: Tensor
    joint_shares: Tensor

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
        dense_prior: bool = False,
    ) -> None:
        super().__init__(node_dim=0)
        edge_index = torch.as_tensor(edge_index)
        joints = count_joints(edge_index, num_joints)
        check_sizes(in_channels=in_channels, out_channels=out_channels, heads=heads, window=window)
        if window % 2 == 0:
            raise InputError(f"`window` must be odd, so that it has a centre frame, but it is {window}.")
        if gate_index not in GATE_INDICES:
            raise unknown_name("gate index", gate_index, GATE_INDICES)
        self.in_channels, self.out_channels, self.num_joints = in_channels, out_channels, joints
        self.heads, self.window, self.gate_index, self.per_frame = heads, window, gate_index, per_frame

        bones = to_undirected(remove_self_loops(edge_index.cpu().long())[0], num_nodes=joints)
        ringed = _ring_keys(bones, joints, heads)
        keys = torch.arange(heads * joints**2) if dense_prior else ringed
        senders, targets = keys // joints, keys % joints
        sorted_targets, by_target = targets.sort(stable=True)
        looped, weight = gcn_norm(bones, num_nodes=joints)
        constants = {
            "edges": torch.stack([senders // joints, senders % joints, targets]),
            "in_ring": torch.isin(keys, ringed),
            "source_ptr": index2ptr(senders, heads * joints),
            "by_target": by_target,
            "target_ptr": index2ptr(sorted_targets, joints),
            "joint_shares": torch.zeros(joints).index_add_(0, looped[0], weight) / joints,
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

        score_channels = -(-out_channels // heads) * heads
        self.query = Pointwise(in_channels, score_channels, backend="reference")
        self.key = Pointwise(in_channels, score_channels, backend="reference")
        self.gate = Pointwise(in_channels, in_channels, backend="reference")
        self.output = Pointwise(heads * in_channels, out_channels, backend="reference")
        self.prior = nn.Parameter(torch.full((len(keys), window), 1 / joints))

    def reset_parameters(self) -> None:
        """Draw all learnable parameters afresh."""
        for projection in (self.query, self.key, self.gate, self.output):
            projection.reset_parameters()
        nn.init.constant_(self.prior, 1 / self.num_joints)

    def forward(
        self, x: Tensor, num_frames: int | None = None, return_attention_weights: bool = False
    ) -> Tensor | tuple[Tensor, tuple[Tensor, Tensor]]:
        """Attend within each sequence of `num_frames` frames, and on request return the graphs too."""
        sequences = as_sequences(x, num_frames, self.num_joints, self.in_channels)
        padded = F.pad(sequences, (0, 0, 0, 0, self.window // 2, self.window // 2))
        heads, sources, targets = self.edges
        senders = heads * self.num_joints + sources

        query, key = self._by_head(self.query(padded)), self._by_head(self.key(sequences))
        pairs = torch.stack([senders, heads * self.num_joints + targets])
        # edge_updater_type: (query: Tensor, key: Tensor)
        scores = self.edge_updater(pairs, query=query, key=key)
        scores = scores.to(self.prior.dtype).masked_fill(~self.in_ring.view(-1, 1, 1, 1), -torch.inf)
        shares = softmax(scores, senders, self.source_ptr, self.heads * self.num_joints)
        alpha = self._gates(padded).unsqueeze(2) * shares + self.prior[:, None, None]

        # Projecting before aggregating lets all heads send to the same targets.
        weight = self.output.weight.unflatten(1, (self.heads, -1)).transpose(0, 1).flatten(0, 1)
        values = self._by_head(F.linear(padded, weight))
        routes = torch.stack([senders, targets])[:, self.by_target]
        size = (len(values), self.num_joints)
        # propagate_type: (values: Tensor, alpha: Tensor)
        out = self.propagate(routes, values=values, alpha=alpha[self.by_target], size=size)
        out = (out.permute(1, 2, 0, 3) + self.output.bias).reshape(*x.shape[:-1], self.out_channels)
        if not return_attention_weights:
            return out
        return out, (self.edges, alpha if self.per_frame else alpha.squeeze(2))

    def edge_update(self, query_j: Tensor, key_i: Tensor) -> Tensor:
        """The scores `[E, B, T or 1, τ]`."""
        scores = torch.stack([(query * key_i).mean(dim=3) for query in self._slots(query_j, dim=2)], dim=3)
        return scores if self.per_frame else scores.mean(dim=2, keepdim=True)

    def message(self, values_j: Tensor, alpha: Tensor) -> Tensor:
        first, *others = self._slots(values_j, dim=2)
        out = alpha[..., :1] * first
        for slot, values in enumerate(others, start=1):
            out = out.addcmul(alpha[..., slot : slot + 1], values)
        return out

    def aggregate(self, inputs: Tensor) -> Tensor:
        return segment(inputs, self.target_ptr)

    def __repr__(self) -> str:
        sizes = f"num_joints={self.num_joints}, heads={self.heads}, window={self.window}"
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, {sizes})"

    def _by_head(self, features: Tensor) -> Tensor:
        """From `[B, T, N, S·d]` to one node per head and joint, `[S·N, B, T, d]`."""
        return features.unflatten(3, (self.heads, -1)).permute(3, 2, 0, 1, 4).flatten(0, 1)

    def _slots(self, padded: Tensor, dim: int) -> list[Tensor]:
        frames = padded.size(dim) - self.window + 1
        return [padded.narrow(dim, slot, frames) for slot in range(self.window)]

    def _gates(self, padded: Tensor) -> Tensor:
        """Each edge's gates, `[E, B, τ]`."""
        means = torch.stack([slot.mean(dim=1) for slot in self._slots(padded, dim=1)])
        average = self.joint_shares @ means[self.window // 2]
        contrast = F.linear(average, self.gate.weight, self.gate.bias) - means.mean(dim=2)
        groups = self.heads if self.in_channels % self.heads == 0 else 1
        gates = contrast.unflatten(2, (groups, -1)).mean(dim=3).sigmoid().permute(2, 0, 1)
        heads, sources, _ = self.edges.unsqueeze(2)
        slots = torch.arange(self.window, device=padded.device)
        if self.gate_index == "reference":
            slots = (slots * self.num_joints + sources) % self.window
        return gates[heads % groups, slots].transpose(1, 2)


def _ring_keys(bones: Tensor, joints: int, heads: int) -> Tensor:
    """The sorted keys (s·N + u)·N + v of the pairs with u = v or s + 1 bones between them.

    `bones` is sorted and has both directions. It searches breadth first from all joints at once.
    """
    first_bone = index2ptr(bones[0], joints)
    loops = torch.arange(joints) * (joints + 1)
    previous, ring, keys = loops, loops, []
    for head in range(heads):
        origins, ends = ring // joints, ring % joints
        degrees = first_bone[ends + 1] - first_bone[ends]
        pair = torch.repeat_interleave(degrees)
        nth_bone = torch.arange(len(pair)) - (degrees.cumsum(dim=0) - degrees)[pair]
        reached = (origins[pair] * joints + bones[1, first_bone[ends[pair]] + nth_bone]).unique()
        previous, ring = ring, reached[~torch.isin(reached, torch.cat([previous, ring]))]
        keys.append(head * joints**2 + torch.cat([loops, ring]).sort().values)
    return torch.cat(keys)
