"""A residual block as one operator on the CPU. `csrc/cpu/blocks.h` has the kernels."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from fedgraph.ops.cpu import kernels_for
from fedgraph.ops.dense.settings import NormSettings
from fedgraph.ops.derivatives import backward_is_differentiated, reference_gradients


class BlockKernel(NamedTuple):
    """A kernel, with the block's width, and the stride and taps of its convolutions along frames."""

    name: Literal["stgat_block", "freqmix_block"]
    width: int
    stride: int
    taps: int


class BlockCall(NamedTuple):
    """All of a call that takes no gradient.

    Attributes:
        constants: What only this kernel takes, after its activations.
        norms: The batch norms, in the order of the block's modules. They share their `counts` and their mode.
        reference: The same function of the activations and the parameters, for second derivatives.
    """

    kernel: BlockKernel
    constants: Sequence[object]
    norms: Sequence[NormSettings]
    reference: Callable[[Sequence[Tensor], Sequence[Tensor]], Tensor]


def cpu_block(call: BlockCall, activations: Sequence[Tensor], parameters: Sequence[Tensor]) -> Tensor:
    """The block's output, in float32 or float64. In training it updates the running statistics.

    Args:
        activations: The block's input and, for FreqMixFormer, its attention's output. Their shapes must fit.
        parameters: In the order of the block's modules. The kernel checks their sizes.
    """
    y = _Block.apply(call, len(activations), *activations, *parameters)
    if call.norms[0].training:
        torch._foreach_add_([norm.batches for norm in call.norms if norm.batches is not None], 1)
    return y


class _Block(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: BlockCall, split: int, *inputs: Tensor) -> Tensor:
        """The first `split` inputs are activations."""
        x, kernel = inputs[0], call.kernel
        y = x.new_empty(x.size(0), -(-x.size(1) // kernel.stride), x.size(2), kernel.width)
        kept: list[Tensor] = []

        def keep(size: int) -> Tensor:
            kept.append(y.new_empty(size))
            return kept[-1]

        getattr(kernels_for(y.dtype), f"{kernel.name}_forward")(*_arguments(call, split, inputs, keep), y)
        ctx.call, ctx.split, ctx.count = call, split, len(inputs)
        ctx.save_for_backward(y, *inputs, *kept)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        y, *saved = ctx.saved_tensors
        call, split, inputs, kept = ctx.call, ctx.split, saved[: ctx.count], iter(saved[ctx.count :])
        if backward_is_differentiated():

            def reference(*values: Tensor) -> Tensor:
                return call.reference(values[:split], values[split:])

            return None, None, *reference_gradients(reference, inputs, ctx.needs_input_grad[2:], grad)
        grads = tuple(y.new_empty(value.shape) for value in inputs)
        kernel = getattr(kernels_for(y.dtype), f"{call.kernel.name}_backward")
        arguments = _arguments(call, split, inputs, lambda size: next(kept))
        kernel(*arguments, y, grad.contiguous(), grads[:split], grads[split:])
        return None, None, *grads


def _arguments(
    call: BlockCall, split: int, inputs: Sequence[Tensor], keep: Callable[[int], Tensor]
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """What `binding.cpp` reads for any block, and for this kind."""
    packed = [value.contiguous() for value in inputs]
    counts, training = call.norms[0].counts, call.norms[0].training
    counts = None if counts is None else counts.contiguous()
    norms = [
        (norm.running_mean, norm.running_var, norm.momentum, norm.eps, norm.slope) for norm in call.norms
    ]
    common = packed[0], counts, packed[split:], norms, training, *call.kernel[1:], keep
    return common, (*packed[1:split], *call.constants)
