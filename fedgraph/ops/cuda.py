"""What the operators on a GPU share: the kernels, the stream that they run on, and their memory layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from fedgraph.errors import InputError
from fedgraph.ops.build.loader import load_extension


class Queue(NamedTuple):
    """`Queue` of `csrc/cuda/kernels.h`."""

    element: str
    stream: int


class Gpu(NamedTuple):
    kernels: ModuleType
    queue: Queue


def uses_tf32() -> bool:
    """Whether the user lets float32 matrix products round their factors to TF32."""
    return torch.backends.cuda.matmul.fp32_precision == "tf32"


@contextmanager
def launching(x: Tensor) -> Iterator[Gpu]:
    """The kernels, and the current stream of the device of `x`. Inside, dtypes are not cast automatically."""
    if x.dtype == torch.float64:
        raise InputError("The CUDA kernels have no float64 form. Use float32, or backend 'reference'.")
    element = "tf32" if x.dtype == torch.float32 and uses_tf32() else str(x.dtype).removeprefix("torch.")
    with torch.cuda.device_of(x), torch.autocast("cuda", enabled=False):
        yield Gpu(load_extension("cuda"), Queue(element, torch.cuda.current_stream().cuda_stream))


def aligned(tensor: Tensor) -> Tensor:
    """`tensor` as the kernels' 16-byte loads need it. A contiguous view may still start anywhere."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


def converted(tensors: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """Dense tensors of one dtype, converted to `dtype` in one launch."""
    if tensors[0].dtype == dtype:
        return list(tensors)
    copies = [torch.empty_like(tensor, dtype=dtype) for tensor in tensors]
    torch._foreach_copy_(copies, list(tensors))
    return copies


def save(ctx: Any, *records: Any) -> None:
    """`ctx.save_for_backward`, for tensors in nested tuples and lists."""
    leaves, ctx.structure = tree_flatten(records)
    ctx.others = [None if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    ctx.save_for_backward(*(leaf if isinstance(leaf, Tensor) else None for leaf in leaves))


def saved(ctx: Any) -> Any:
    """The records that `save` was given."""
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return tree_unflatten([other if tensor is None else tensor for tensor, other in pairs], ctx.structure)
