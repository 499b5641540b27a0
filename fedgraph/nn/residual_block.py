"""What the blocks of STGAT and FreqMixFormer share: on a CPU, one kernel stands in for their layers."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from fedgraph.nn.norm import BatchNormAct
from fedgraph.ops.backend import runs_fused_on_cpu
from fedgraph.ops.cpu_block import BlockCall, BlockKernel, cpu_block
from fedgraph.ops.dense.settings import NormSettings


class ResidualBlock(nn.Module):
    """A block on `[B, T, N, C]` whose subclass builds its layers and then calls `use_kernel`.

    The kernel computes the same as `layer_by_layer`, but does not call the layers. It therefore runs only
    while none of them has been replaced, has a hook, or is in another mode than the block.
    """

    def use_kernel(self, kernel: BlockKernel, node_shape: tuple[int, int], backend: str) -> None:
        """`node_shape` is the joints and the channels of the block's input."""
        self._kernel, self._node_shape, self._backend = kernel, node_shape, backend
        self._original_layers = self._layers()

    def kernel_children(self) -> list[nn.Module]:
        """The children that `layer_by_layer` calls."""
        return list(self.children())

    def layer_by_layer(self, counts: Tensor | None, *activations: Tensor) -> Tensor:
        raise NotImplementedError

    def compute(self, counts: Tensor | None, *activations: Tensor, constants: Sequence[object]) -> Tensor:
        """`layer_by_layer`, by the kernel where it can. The first of `activations` is the block's input."""
        if torch.compiler.is_compiling() or not runs_fused_on_cpu(self._backend, activations[0]):
            return self.layer_by_layer(counts, *activations)
        layers = self._layers()
        parameters = [value for layer in layers for value in layer._parameters.values() if value is not None]
        if not (self._unchanged(layers) and self._fits(counts, activations, parameters)):
            return self.layer_by_layer(counts, *activations)
        norms = [layer.settings(counts) for layer in layers if isinstance(layer, BatchNormAct)]
        call = BlockCall(self._kernel, constants, norms, partial(self._reference, norms))
        return cpu_block(call, activations, parameters)

    def _layers(self) -> list[nn.Module]:
        layers = self.kernel_children()
        return [each for layer in layers for each in (layer.modules() if layer._modules else [layer])]

    def _unchanged(self, layers: list[nn.Module]) -> bool:
        return layers == self._original_layers and all(
            layer.training == self.training and not _has_hooks(layer) for layer in layers
        )

    def _fits(
        self, counts: Tensor | None, activations: Sequence[Tensor], parameters: Sequence[Tensor]
    ) -> bool:
        """Whether the kernel takes these tensors. The layers take 16 bits too, and explain what is wrong."""
        x, *others = activations
        tensors = [*activations, *parameters, *([] if counts is None else [counts])]
        return (
            x.shape[2:] == self._node_shape
            and x.size(0) * x.size(2) > 1
            and all(other.shape == (*x.shape[:3], self._kernel.width) for other in others)
            and (counts is None or counts.shape == x.shape[:1])
            and x.dtype in (torch.float32, torch.float64)
            and not torch.is_autocast_enabled("cpu")
            and all(tensor.dtype == x.dtype and tensor.is_cpu for tensor in tensors)
        )

    def _reference(
        self, norms: Sequence[NormSettings], activations: Sequence[Tensor], parameters: Sequence[Tensor]
    ) -> Tensor:
        """`layer_by_layer` of a copy with the call's mode and tensors, which the block may no longer have."""
        twin = deepcopy(self, {id(value): value for value in self.parameters()}).train(norms[0].training)
        given, settings = iter(parameters), iter(norms)
        for layer in twin._layers():
            layer._parameters.update({name: cast(nn.Parameter, next(given)) for name in layer._parameters})
            if isinstance(layer, BatchNormAct):
                norm = next(settings)
                layer.running_mean, layer.running_var = norm.running_mean.clone(), norm.running_var.clone()
        return twin.layer_by_layer(norms[0].counts, *activations)


def _has_hooks(layer: nn.Module) -> bool:
    return any(
        (layer._forward_pre_hooks, layer._forward_hooks, layer._backward_pre_hooks, layer._backward_hooks)
    )
