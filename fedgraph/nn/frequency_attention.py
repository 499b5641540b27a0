"""The spatial attention of FreqMixFormer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph.errors import InputError, unknown_name
from fedgraph.nn.cosine_transform import dct, idct
from fedgraph.nn.inputs import as_sequences, check_sizes, count_joints
from fedgraph.nn.temporal_conv import Pointwise
from fedgraph.ops import channel_mix, rank_one_maps
from fedgraph.ops.backend import check_backend
from fedgraph.ops.checks import accumulation_dtype, expect
from fedgraph.ops.precision import widen
from fedgraph.skeleton.topology import centre, parents

SUBSETS = 3
QUARTERS = 4
GROUPS = 8
DCT_AXES = ("joints", "time")
_HALVES = 2 * QUARTERS
# Keeps a magnitude smooth at zero, where a joint that stands still has all its coefficients but one.
_MAGNITUDE_EPSILON = 1e-6


class FrequencyAttention(nn.Module):
    """The spatial unit of "Frequency Guidance Matters: Skeletal Action Recognition by Frequency-Aware
    Mixed Transformer" (Wu et al., ACM Multimedia 2024).

    Within a frame, joint v gathers values V = W x + b from every joint u, along one graph for each
    subset k and channel c. A gate on the channels' means μ follows:

        U[t, v, c] = Σ_k Σ_u V[t, u, k, c] · (F[k, quarter of c] / 2 + G_k + Γ[k, c mod 8])[u, v]
        y[t, v, c] = U[t, v, c] · (1 + σ(a₀ μ[c − 1] + a₁ μ[c] + a₂ μ[c + 1]))

    G_k links a joint to itself, its children and its parent, and Γ is learned. F is the attention. With
    q_i and r_i the means of V over time and over the two halves of quarter i:

        S_i = softmax_v([L_self q_i]₊[u] · [L_self r_i]₊[v])
        C_i = softmax_v([L_cross r_i]₊[u] · [L_cross q_{i+1}]₊[v])
        F_i = S_i / 2 + (C_{i−1} + C_i) / 4 + idct(S̃_i / 2 + ψ ⊙ (C̃_{i−1} + C̃_i) / 4)

    S̃ and C̃ are the same maps of dct(q) and dct(r), and ψ weighs low frequencies by ½ and high by 1½.

    Args:
        in_channels: The size of each input node.
        out_channels: The size of each output node, a multiple of 8.
        edge_index: The bones of one skeleton, `[2, bones]`. Their direction does not matter.
        num_joints: The skeleton's size. The default is one more than the largest index in `edge_index`.
        root: The joint that G's tree grows from. The default is the skeleton's centre.
        dct_axis: `joints` transforms along the joint index, as the authors' model does. `time` transforms
            each joint's trajectory, as their paper says: S̃ and C̃ then see the ψ-weighted sum of its
            coefficients' magnitudes, and need no inverse transform.
        backend: `auto`, `fused` or `reference`.

    Shapes:
        - input: `[nodes, in_channels]`, ordered (sequence, frame, joint), or `[B, T, N, in_channels]`
        - output: the same with `out_channels`
        - attention weights: the mean graph of each quarter's channels, `[B, 3, 4, N, N]`; row u, column v
    """

    tree: Tensor
    mixing: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_index: Tensor,
        num_joints: int | None = None,
        *,
        root: int | None = None,
        dct_axis: str = "joints",
        backend: str = "auto",
    ) -> None:
        super().__init__()
        edge_index = torch.as_tensor(edge_index)
        joints = count_joints(edge_index, num_joints)
        check_sizes(in_channels=in_channels, out_channels=out_channels)
        if out_channels % _HALVES:
            raise InputError(f"`out_channels` must be a multiple of {_HALVES}, but it is {out_channels}.")
        if root is not None and root not in range(joints):
            raise InputError(f"`root` must be a joint from 0 to {joints - 1}, not {root!r}.")
        if dct_axis not in DCT_AXES:
            raise unknown_name("DCT axis", dct_axis, DCT_AXES)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.num_joints = joints
        self.dct_axis = dct_axis
        self.backend = check_backend(backend)

        self.values = Pointwise(in_channels, SUBSETS * out_channels, backend=backend)
        self.self_map = nn.Linear(joints, joints)
        self.cross_map = nn.Linear(joints, joints)
        self.prior = nn.Parameter(torch.empty(SUBSETS, GROUPS, joints, joints))
        self.gate_taps = nn.Parameter(torch.empty(3))
        tree = tree_graphs(edge_index, joints, centre(edge_index, joints) if root is None else root)
        self.register_buffer("tree", tree, persistent=False)
        self.register_buffer("mixing", _mixing_weights(joints), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw all learnable parameters afresh."""
        for layer in (self.values, self.self_map, self.cross_map):
            layer.reset_parameters()
        nn.init.zeros_(self.values.bias)
        nn.init.uniform_(self.gate_taps, -(3**-0.5), 3**-0.5)
        self.prior.detach().copy_(self.tree.unsqueeze(1))

    def forward(
        self, x: Tensor, num_frames: int | None = None, return_attention_weights: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Attend within each sequence of `num_frames` frames, and on request return the graphs too."""
        sequences = as_sequences(x, num_frames, self.num_joints, self.in_channels)
        weight = widen(self.values.weight)
        expect("weight", weight, weight.shape, accumulation_dtype(x.dtype), x)
        static = self.tree.unsqueeze(1) + self.prior
        # Scores are unscaled products, which 16 bits would distort.
        with torch.autocast(x.device.type, enabled=False):
            dynamic = self._attention(sequences)
        projection = weight, self.values.bias
        out = channel_mix(sequences, *projection, dynamic, static, self.gate_taps, backend=self.backend)
        out = out.reshape(*x.shape[:-1], self.out_channels)
        if not return_attention_weights:
            return out
        by_channel = static.repeat(1, self.out_channels // GROUPS, 1, 1)
        return out, dynamic + by_channel.unflatten(1, (QUARTERS, -1)).mean(dim=2)

    def __repr__(self) -> str:
        options = f"num_joints={self.num_joints}, dct_axis={self.dct_axis!r}"
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, {options})"

    def _attention(self, x: Tensor) -> Tensor:
        """F / 2, `[B, 3, 4, N, N]`. It sees only means of V, so they go before the projection and the DCT."""
        weight, bias = _by_half(self.values.weight), _by_half(self.values.bias)
        # Unlike a mean's, a sum's gradient is a view, which saves a pass over the activations.
        means = x.sum(dim=1, dtype=weight.dtype) / x.size(1)
        descriptors = F.linear(means, weight, bias).transpose(1, 2)
        joint_maps = self._maps(descriptors, self.mixing[0])
        if self.dct_axis == "time":
            trajectories = F.linear(x.to(weight.dtype), weight, bias)
            return joint_maps + self._maps(_spectral_magnitude(trajectories).transpose(1, 2), self.mixing[0])
        # On many short rows, a product with the transform's matrix is several times faster than FFTs.
        identity = torch.eye(self.num_joints, dtype=joint_maps.dtype, device=x.device)
        return joint_maps + self._maps(descriptors @ dct(identity), self.mixing[1], idct(identity))

    def _maps(self, descriptors: Tensor, mixing: Tensor, basis: Tensor | None = None) -> Tensor:
        """The mixed self and cross maps of one domain, from its descriptors `[B, 3 · 8, N]`."""
        halves = descriptors.reshape(descriptors.size(0) * SUBSETS, _HALVES, self.num_joints)
        pairs = torch.cat([self.self_map(halves), self.cross_map(halves[:, 1:-1])], dim=1).relu()
        rows, columns = pairs.unflatten(1, (-1, 2)).unbind(dim=2)
        maps = rank_one_maps(rows, columns, mixing, basis, backend=self.backend)
        return maps.unflatten(0, (descriptors.size(0), SUBSETS))


def _by_half(rows: Tensor) -> Tensor:
    """The mean over each half of each subset's quarters, along the first axis."""
    return rows.unflatten(0, (SUBSETS * _HALVES, -1)).mean(dim=1)


def tree_graphs(edge_index: Tensor, num_joints: int, root: int) -> Tensor:
    """The fixed graphs `[3, source, target]`: a joint itself, the mean of its children, and its parent."""
    from_parent = torch.zeros(num_joints, num_joints)
    for joint, parent in enumerate(parents(edge_index, num_joints, root)):
        if parent >= 0:
            from_parent[parent, joint] = 1
    from_children = from_parent.t() / from_parent.sum(dim=1).clamp(min=1)
    return torch.stack([torch.eye(num_joints), from_children, from_parent])


def frequency_operator(length: int, device: torch.device | None = None) -> Tensor:
    """ψ: ½ for the lower half of the frequencies, and 1½ for the upper."""
    return torch.where(2 * torch.arange(length, device=device) < length, 0.5, 1.5)


def _mixing_weights(joints: int) -> Tensor:
    """The weights of S₀…S₃ and C₀…C₂ in F / 2, without and with ψ: `[2, quarter, map, column]`."""
    identity = torch.eye(QUARTERS).unsqueeze(2).expand(-1, -1, joints)
    own, cross = identity / 4, (identity[:, :-1] + identity[:, 1:]) / 8
    return torch.stack([torch.cat([own, cross * scale], dim=1) for scale in (1, frequency_operator(joints))])


def _spectral_magnitude(trajectories: Tensor) -> Tensor:
    """Σ_f ψ_f |c_f| / √T over the orthonormal DCT c along axis 1. Unlike a mean of c, it sees rhythm."""
    frames = trajectories.size(1)
    magnitudes = (dct(trajectories, dim=1, norm="ortho").square() + _MAGNITUDE_EPSILON).sqrt()
    operator = frequency_operator(frames, trajectories.device).to(trajectories.dtype).view(frames, 1, 1)
    return (magnitudes * operator).sum(dim=1) / frames**0.5
