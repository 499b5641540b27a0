"""Checks the CPU's kernels for whole blocks against the reference operators, for `fedgraph doctor`."""

import torch
from torch import Tensor

from fedgraph.nn.freqmix_block import FreqMixBlock
from fedgraph.nn.frequency_attention import FrequencyAttention
from fedgraph.nn.stgat_block import STGATBlock
from fedgraph.nn.stgat_conv import STGATConv
from fedgraph.ops.attention.trial import relative_error

_FRAMES, _JOINTS, _INPUTS, _WIDTH = 5, 7, 12, 40


def largest_block_error() -> float:
    """The largest error of a block's output or its input's gradient, in float32 against float64."""
    return relative_error(_results("fused", torch.float32), _results("reference", torch.float64))


def _results(backend: str, dtype: torch.dtype) -> list[Tensor]:
    bones = torch.arange(_JOINTS).unfold(0, 2, 1).t()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        x = torch.randn(2, _FRAMES, _JOINTS, _INPUTS).to(dtype).requires_grad_()
        blocks = (
            STGATBlock(STGATConv(_INPUTS, _WIDTH, bones, heads=3, backend=backend), taps=3, stride=2),
            FreqMixBlock(FrequencyAttention(_INPUTS, _WIDTH, bones, backend=backend), 1, _FRAMES, True),
        )
    outputs = [block.to(dtype)(x) for block in blocks]
    grads = [torch.autograd.grad(y.sin().sum(), x)[0] for y in outputs]
    return [*(y.detach() for y in outputs), *grads]
