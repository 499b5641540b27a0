"""Replays a model's forward and backward passes as CUDA graphs, so that the host launches each only once.

A replay runs the same kernels with the same random numbers, so it changes no result.
"""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch_geometric.data import Batch

from fedgraph.data.transfer import host_copy, send
from fedgraph.models.absent import computed_on_gpu
from fedgraph.models.base import SkeletonModel
from fedgraph.models.registry import MODELS, model_class

# The ordinary passes before a capture. The first also sets up cuBLAS and cuDNN, which a capture cannot.
PASSES_BEFORE_CAPTURE = 2
_MOST_CAPTURES = 64


def graphs_for(device: torch.device) -> "CudaGraphs | None":
    """None unless the user asks for graphs, which have only run on a simulated GPU."""
    return CudaGraphs() if device.type == "cuda" and os.environ.get("FEDGRAPH_CUDA_GRAPHS") == "1" else None


class CapturedPasses:
    """The graphs of `forward()`, which reads `x`, and of its gradients with respect to `parameters`.

    `torch.cuda.make_graphed_callables` would record the backward pass under the forward's autocast, and
    keep autograd's nodes on the capturing stream, where later ordinary passes would meet them.
    """

    def __init__(
        self, forward: Callable[[], Tensor], x: Tensor, parameters: Sequence[Tensor], pool: Any = None
    ) -> None:
        self.x, self.parameters = x, parameters
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.forward, pool, capture_error_mode="thread_local"):
            output = forward()
        self.output, self.grad_output = output.detach(), torch.empty_like(output)
        with (
            torch.autocast("cuda", enabled=False),
            torch.cuda.graph(self.backward, self.forward.pool(), capture_error_mode="thread_local"),
        ):
            self.gradients = torch.autograd.grad(output, parameters, self.grad_output, materialize_grads=True)

    def __call__(self, x: Tensor) -> Tensor:
        """The output for `x`. Differentiate it, and copy the gradients, before the pool's next replay."""
        self.x.copy_(x)
        return _Replay.apply(self, *self.parameters)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, passes: CapturedPasses, *parameters: Tensor) -> Tensor:
        ctx.passes = passes
        passes.forward.replay()
        return passes.output.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        ctx.passes.grad_output.copy_(grad)
        ctx.passes.backward.replay()
        return None, *ctx.passes.gradients


class CudaGraphs:
    """The captured passes of one device's models. They share the memory of their activations."""

    def __init__(self) -> None:
        self._layers: dict[SkeletonModel, list[nn.Module]] = {}
        self._seen: Counter[Hashable] = Counter()
        self._captured: dict[Hashable, CapturedPasses] = {}

    def logits(self, model: SkeletonModel, batch: Batch, parameters: Sequence[Tensor]) -> Tensor:
        """`model(batch)`, for a caller that at once takes and copies the gradients of `parameters`."""
        if not self._is_replayable(model, batch):
            return model(batch)
        key = self._key(model, batch, parameters)
        self._seen[key] += 1
        if key not in self._captured and self._seen[key] > PASSES_BEFORE_CAPTURE and self._has_room(batch.x):
            self._captured[key] = self._capture(model, batch, parameters)
        return self._captured[key](batch.x) if key in self._captured else model(batch)

    def _is_replayable(self, model: SkeletonModel, batch: Batch) -> bool:
        """A replay skips Python, so it must not stand in for a user's own model or hooks."""
        if not (batch.x.is_cuda and host_copy(batch.x).is_cpu and type(model) in _built_in()):
            return False
        if model not in self._layers:
            self._layers[model] = list(model.modules())
        return not any(map(_has_hooks, self._layers[model]))

    def _key(self, model: SkeletonModel, batch: Batch, parameters: Sequence[Tensor]) -> Hashable:
        """All that decides which kernels a pass launches, and with which arguments."""
        clips = model.clips(batch)
        modes = tuple((layer.training, vars(layer).get("momentum")) for layer in self._layers[model])
        addresses = tuple(parameter.data_ptr() for parameter in parameters)
        return model, clips.shape, computed_on_gpu(clips, model.backend), modes, addresses

    def _has_room(self, x: Tensor) -> bool:
        """Passes that are not replayed need their own memory beside the graphs'."""
        if len(self._captured) == _MOST_CAPTURES:
            return False
        return torch.cuda.mem_get_info(x.device)[0] > torch.cuda.max_memory_allocated(x.device)

    def _capture(self, model: SkeletonModel, batch: Batch, parameters: Sequence[Tensor]) -> CapturedPasses:
        fixed = copy(batch)
        fixed.x = send(host_copy(batch.x), batch.x.device)
        with torch.cuda.device_of(fixed.x):
            return CapturedPasses(lambda: model(fixed), fixed.x, parameters, self._pool)

    @cached_property
    def _pool(self) -> Any:
        return torch.cuda.graph_pool_handle()


@cache
def _built_in() -> list[type[SkeletonModel]]:
    return [model_class(name) for name in MODELS]


def _has_hooks(layer: nn.Module) -> bool:
    return bool(
        layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks
    )
