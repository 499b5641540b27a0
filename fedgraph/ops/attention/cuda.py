"""STGAT's attention on a GPU: cuBLAS for the projections, and `csrc/cuda` for all between them."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.ops.attention import reference
from fedgraph.ops.attention.layer import Weights, Wiring
from fedgraph.ops.attention.projection import Projection, pad_runs, padded
from fedgraph.ops.cuda import Gpu, aligned, converted, launching, save, saved
from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients

# A sum over frames is taken in parts, to fill a large GPU. Their number follows from the shapes alone,
# which keeps the order of the sum fixed.
_WANTED_BLOCKS = 256
_SHORTEST_PART = 512

#: Up to two tensors that are added to a result as it is written.
Addends = tuple[Tensor | None, Tensor | None]


class Kept(NamedTuple):
    """What the backward pass reads. `mixed` is Z, with a row for each node."""

    x: Tensor
    matrix: Tensor
    output: Tensor
    projected: Tensor
    gates: Tensor
    probabilities: Tensor
    against: Tensor
    mixed: Tensor


class Attention:
    """One layer's launches, forward and backward. The output's bias is left to the caller."""

    def __init__(self, gpu: Gpu, weights: Weights, wiring: Wiring) -> None:
        self._kernels, self._queue = gpu
        self._weights, self._wiring, self._projection = weights, wiring, Projection(weights)
        self._heads, self._sources, self._joints = weights.prior.shape
        self._window = self._sources // self._joints

    def matrices(self) -> list[Tensor]:
        """The matrices of the first and the last product, which `forward` takes in its input's dtype."""
        return [self._projection.matrix(), pad_runs(self._weights.output, 1, self._heads)]

    def forward(self, x: Tensor, matrix: Tensor, output: Tensor) -> tuple[Tensor, Kept]:
        x, prior = aligned(pad_runs(x, 3)), self._weights.prior.contiguous()
        clips, heads, joints, sources = len(x), self._heads, self._joints, self._sources
        projected = F.linear(x, matrix)
        query, key, scalars = self._projection.split(projected)
        scores, totals = self._correlate(query, key, heads), scalars.sum(1, dtype=torch.float32)
        gates, probabilities = (prior.new_empty(clips, heads, *rows, sources) for rows in ((), (joints,)))
        along = x.new_empty(clips, 1, joints * heads, padded(sources))
        against = x.new_empty(clips, 1, joints, padded(sources * heads))
        inputs = self._scale(x), scalars, scores, totals, self._projection.gate_bias(), prior
        self._kernels.graph_forward(self._queue, self._wiring, *inputs, gates, probabilities, along, against)
        mixed = x.new_empty(*x.shape[:3], heads * x.size(3))
        self._aggregate(along, x, self._by_head(mixed))
        return F.linear(mixed, output), Kept(
            x, matrix, output, projected, gates, probabilities, against, mixed
        )

    def backward(
        self, grad: Tensor, kept: Kept, addends: Addends = (None, None)
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        """The gradients of x, of the two matrices, and of each head's prior and gate bias together.

        `addends` are other gradients of x. The first is overwritten.
        """
        grad_mixed = self._by_head(grad @ kept.output)
        grad_projected, grad_heads = self._through_graph(self._correlate(kept.x, grad_mixed, 1), kept)
        first, second = (None if addend is None else aligned(pad_runs(addend, 3)) for addend in addends)
        if first is None:
            first = grad_projected @ kept.matrix
        else:
            first.flatten(0, 2).addmm_(grad_projected.flatten(0, 2), kept.matrix)
        grad_x = torch.empty_like(kept.x)
        self._aggregate(kept.against, grad_mixed, grad_x, addends=(first, second))
        pairs = (grad_projected, kept.x), (grad, kept.mixed)
        grad_matrices = [outputs.flatten(0, 2).t() @ inputs.flatten(0, 2) for outputs, inputs in pairs]
        return grad_x[..., : self._projection.channels], grad_matrices, grad_heads

    def weight_gradients(
        self, grad_matrix: Tensor, grad_output: Tensor, grad_heads: Tensor, grad_bias: Tensor
    ) -> Weights:
        """From what `backward` gave, in float32."""
        return Weights(
            *self._projection.gradients(grad_matrix, grad_heads[:, -1]),
            grad_heads[:, :-1].view_as(self._weights.prior),
            grad_output.unflatten(1, (self._heads, -1))[..., : self._projection.channels].flatten(1),
            grad_bias,
        )

    def _through_graph(self, grad_graph: Tensor, kept: Kept) -> tuple[Tensor, Tensor]:
        clips, heads, joints, sources = kept.probabilities.shape
        query, key, scalars = self._projection.split(kept.projected)
        shares = grad_graph.new_empty(clips, heads, sources * joints + 1)
        sums = grad_graph.new_empty(clips, heads, joints + self._window)
        along, against = (query.new_empty(clips, heads, joints, padded(sources)) for _ in range(2))
        inputs = scalars, kept.gates, kept.probabilities, grad_graph
        outputs = shares, torch.empty_like(kept.gates), sums, along, against
        self._kernels.graph_backward(self._queue, self._wiring, *inputs, *outputs)
        grad_projected, scale = torch.empty_like(kept.projected), self._scale(query)
        grad_query, grad_key, grad_scalars = self._projection.split(grad_projected)
        self._aggregate(against, key, grad_query, scale)
        self._aggregate(along, query, grad_key, scale)
        self._kernels.scalar_gradients(self._queue, self._wiring, scale, sums, grad_scalars)
        return grad_projected, shares.sum(0)

    def _aggregate(
        self, graph: Tensor, x: Tensor, out: Tensor, scale: float = 1.0, addends: Addends = (None, None)
    ) -> None:
        self._kernels.aggregate(self._queue, graph, x, self._window, scale, *addends, out)

    def _correlate(self, sources: Tensor, targets: Tensor, groups: int) -> Tensor:
        clips, frames, _, channels = sources.shape
        parts = max(1, min(_WANTED_BLOCKS // (clips * groups), frames * channels // groups // _SHORTEST_PART))
        sums = sources.new_empty(parts, clips, groups, targets.size(2), self._sources, dtype=torch.float32)
        self._kernels.correlate(self._queue, sources, targets, self._window, sums)
        return sums

    def _by_head(self, mixed: Tensor) -> Tensor:
        return mixed.view(*mixed.shape[:2], self._joints * self._heads, -1)

    def _scale(self, x: Tensor) -> float:
        return 1 / (x.size(1) * self._projection.head_width)


class AttentionLayer(torch.autograd.Function):
    """`reference.attention_layer`, for float32 weights."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, wiring: Wiring, *parameters: Tensor) -> Tensor:
        weights = Weights(*parameters)
        with launching(x) as gpu:
            attention = Attention(gpu, weights, wiring)
            y, kept = attention.forward(x, *converted(attention.matrices(), x.dtype))
        save(ctx, x, weights, wiring, kept)
        return y + weights.output_bias.to(y.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weights, wiring, kept = saved(ctx)
        if backward_is_differentiated():
            grad_x, *grads = reference_gradients(
                lambda x, *each: reference.attention_layer(x, Weights(*each), wiring),
                (x, *weights),
                (ctx.needs_input_grad[0], *ctx.needs_input_grad[2:]),
                grad,
            )
            return grad_x, None, *grads
        with launching(x) as gpu:
            attention, grad = Attention(gpu, weights, wiring), grad.contiguous()
            grad_x, grad_matrices, grad_heads = attention.backward(grad, kept)
            grad_matrix, grad_output = converted(grad_matrices, torch.float32)
            grad_bias = grad.sum((0, 1, 2), dtype=torch.float32)
            return grad_x, None, *attention.weight_gradients(grad_matrix, grad_output, grad_heads, grad_bias)
