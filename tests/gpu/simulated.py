"""A stand-in for a GPU, on a machine that has none.

Its tensors say that they are on `cuda:0`, so torch's autocast and all of fedgraph take the GPU's path. Their
values are on the CPU, or under `meta` nowhere. It refuses what a GPU refuses, and records what one would do.
"""

import ctypes
import os
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils import cpp_extension
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from fedgraph.data import transfer
from fedgraph.ops import backend, cuda, gpu_selection
from fedgraph.ops.attention import projection
from fedgraph.ops.build.extension import digest
from fedgraph.ops.build.toolchain import find_ninja
from tests.conftest import ROOT

GPU = torch.device("cuda", 0)
# The host needs the result of these, or its size.
_WAITING = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2", "unique_dim", "bincount"}
# From the list in the documentation of `torch.use_deterministic_algorithms`.
_NONDETERMINISTIC = {
    *("index_add", "index_copy", "scatter_add", "scatter_reduce", "index_reduce", "put", "cumsum", "histc"),
    *("nll_loss2d_forward", "_adaptive_avg_pool2d_backward", "adaptive_max_pool2d_backward", "median"),
}
_NO_LAUNCH = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "_unsafe_view"}
_SHAPE_ONLY = {"zeros_like", "ones_like", "new_zeros", "new_ones", "full_like", "new_full"}


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {
            "strides": values.stride(),
            "storage_offset": values.storage_offset(),
            "dtype": values.dtype,
        }
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=GPU, **layout)
        tensor.contents = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise RuntimeError("A simulated GPU's tensor was used outside `simulated_gpu`.")

    def __repr__(self):
        return f"OnGpu({self.contents!r})"

    def data_ptr(self):
        return self.storage_offset() * self.element_size()

    def new_tensor(self, data):
        return torch.tensor(data, dtype=self.dtype, device=GPU)

    def tolist(self):
        return self.cpu().tolist()


class Recorder(TorchDispatchMode):
    """Runs each operator on the tensors' values.

    An operator counts as one launch that moves each of its inputs and outputs once. Many of torch's take
    more, whereas fedgraph's kernels are counted one by one.
    """

    def __init__(self, storage):
        super().__init__()
        self.storage = torch.device(storage)
        self.capturing = None
        self.clear()

    def clear(self):
        self.launches, self.bytes, self.waits, self.nondeterministic = Counter(), Counter(), [], []

    def count(self, name, tensors, launches=1):
        self.launches[name] += launches
        self.bytes[name] += sum(_bytes(tensor) for tensor in tensors if isinstance(tensor, OnGpu))

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        inputs = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_gpu = [tensor for tensor in inputs if isinstance(tensor, OnGpu)]
        target = kwargs.get("device")
        to_gpu = bool(on_gpu) if target is None else torch.device(target).type == "cuda"
        if not on_gpu and not to_gpu:
            return operator(*args, **kwargs)
        name = operator.overloadpacket.__name__
        self._inspect(name, args, kwargs, inputs, to_gpu)
        if target is not None and to_gpu:
            kwargs["device"] = self.storage
        if self.capturing is not None and operator._schema.is_mutable and not _changes_shape(operator):
            return self.capturing.add_in_place(operator, args, kwargs)
        # `meta` has no fused optimiser, which returns nothing anyway.
        skipped = self.storage.type == "meta" and name.startswith("_fused_")
        result = None if skipped else operator(*unwrapped(args), **unwrapped(kwargs))
        if not to_gpu:
            return result
        if name.startswith("convolution") and args[0].is_contiguous(memory_format=torch.channels_last):
            result = tree_map_only(torch.Tensor, _channels_last, result)  # as cuDNN's results are
        if self.capturing is not None and not operator.is_view and name not in _NO_LAUNCH:
            self.capturing.add(operator, args, kwargs, result)
        written = {id(tensor.contents): tensor for tensor in on_gpu} if operator._schema.is_mutable else {}
        result = tree_map_only(
            torch.Tensor, lambda t: written[id(t)] if id(t) in written else OnGpu(t), result
        )
        if not operator.is_view and name not in _NO_LAUNCH:
            read = [] if name in _SHAPE_ONLY else [t for t in inputs if t is not kwargs.get("out")]
            read = read[1:] if name in ("copy_", "zero_", "fill_") else read
            launches = sum(args[-1]) if name == "convolution_backward" else 1
            self.count(name, [*read, *tree_leaves(result)], launches)
        return result

    def _inspect(self, name, args, kwargs, inputs, to_gpu):
        on_host = [tensor for tensor in inputs if not isinstance(tensor, OnGpu) and tensor.dim()]
        if name.rstrip("_") in _NONDETERMINISTIC:
            self.nondeterministic.append(name)
        if name in ("_to_copy", "copy_"):
            downloads = not to_gpu or (name == "copy_" and not isinstance(args[0], OnGpu))
            waits = downloads or (on_host and not kwargs.get("non_blocking"))
        elif name in ("index", "index_put", "index_put_", "_index_put_impl_") and isinstance(args[0], OnGpu):
            waits = on_host or any(index is not None and index.dtype == torch.bool for index in args[1])
        elif on_host and name not in _NO_LAUNCH | _SHAPE_ONLY:
            raise RuntimeError(f"{name} got tensors on two devices, cuda:0 and cpu.")
        else:
            waits = name in _WAITING
        if self.capturing is not None and (waits or (on_host and name not in _NO_LAUNCH | _SHAPE_ONLY)):
            raise RuntimeError(f"{name} involves the host, which a CUDA graph cannot capture.")
        if waits:
            self.waits.append(name)


class _Kernels:
    """The CUDA extension: each launch is counted, and then run on the shim if there is one."""

    __file__ = "simulated/kernels.so"

    def __init__(self, recorder, shim):
        self._recorder, self._shim = recorder, shim

    def __getattr__(self, name):
        def launch(*arguments):
            tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]
            assert all(isinstance(tensor, OnGpu) for tensor in tensors), f"{name} got a host tensor"
            self._recorder.count(f"fedgraph::{name}", tensors)
            if self._shim is not None and self._recorder.capturing is not None:
                self._recorder.capturing.add(getattr(self._shim, name), arguments, {})
            elif self._shim is not None:
                getattr(self._shim, name)(*unwrapped(arguments))

        return launch


class _Graph:
    """A CUDA graph: the launches of a capture, which a replay repeats on the same tensors."""

    def __init__(self, recorder):
        self._recorder, self._launches = recorder, []

    def add(self, function, args, kwargs, result=None):
        self._launches.append((function, *unwrapped((args, kwargs)), result))

    def add_in_place(self, operator, args, kwargs):
        self.add(operator, args, kwargs)
        return kwargs.get("out", args[0]) if operator._schema.returns else None

    @contextmanager
    def capture(self, *_, **__):
        """Operators that change no argument are run for their results' shapes."""
        self._recorder.capturing = self
        try:
            with torch.random.fork_rng(devices=[]):
                yield
        finally:
            self._recorder.capturing = None

    def replay(self):
        self._recorder.launches["replay"] += 1
        with torch.autocast("cuda", enabled=False):
            for function, args, kwargs, result in self._launches:
                for old, new in zip(
                    tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=False
                ):
                    if old is not None:
                        old.copy_(new)

    def pool(self):
        return None


def _changes_shape(operator):
    return torch.Tag.inplace_view in operator.tags


def unwrapped(tree):
    return tree_map(lambda leaf: leaf.contents if isinstance(leaf, OnGpu) else leaf, tree)


def _channels_last(tensor):
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor


def _bytes(tensor):
    """An axis that is broadcast is read once."""
    sizes = [size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride]
    return torch.Size(sizes).numel() * tensor.element_size()


def _made_on_the_host(make):
    def made(data, *args, device=None, **kwargs):
        tensor = make(data, *args, **kwargs)
        return tensor if device is None else tensor.to(device)

    return made


@cache
def _driver_library():
    source = Path(__file__).with_name("driver.cpp")
    name = f"driver_{digest(source.read_bytes(), torch.__version__)}"
    folder = ROOT / "build" / "test-kernels" / name
    if not (folder / f"{name}.so").exists():
        folder.mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join([str(find_ninja().path.parent), os.environ["PATH"]])
        with patch.dict(os.environ, PATH=path):
            cpp_extension.load(name, [str(source)], build_directory=str(folder), is_python_module=False)
    return ctypes.CDLL(str(folder / f"{name}.so"))


@contextmanager
def _driver():
    _driver_library().exchange_driver()
    try:
        yield
    finally:
        _driver_library().exchange_driver()


@contextmanager
def simulated_gpu(shim=None, storage="cpu"):
    """Yield the `Recorder`. Without the `shim`, fedgraph's kernels are counted and compute nothing."""
    recorder = Recorder(storage)
    kernels, generator = _Kernels(recorder, shim), torch.Generator()
    driver = {
        "_lazy_init": lambda: None,
        "is_available": lambda: True,
        "is_bf16_supported": lambda *args, **kwargs: True,
        "is_current_stream_capturing": lambda: False,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda device=None: "a simulated GPU",
        "current_stream": lambda: SimpleNamespace(cuda_stream=0),
        "device_of": lambda tensor: nullcontext(),
        "synchronize": lambda device=None: recorder.waits.append("synchronize"),
        "CUDAGraph": lambda: _Graph(recorder),
        "graph": _Graph.capture,
        "graph_pool_handle": lambda: None,
        "mem_get_info": lambda device: (1, 1),
        "max_memory_allocated": lambda device: 0,
        "default_generators": [generator],
        "get_rng_state": lambda device: generator.get_state(),
        "set_rng_state": lambda state, device: generator.set_state(state),
    }
    with ExitStack() as stack:
        stack.callback(torch._C._set_cudnn_enabled, torch._C._get_cudnn_enabled())
        torch._C._set_cudnn_enabled(False)
        for cached in (backend._resolve, projection._mean_rows, transfer._send_once):
            cached.cache_clear()
            stack.callback(cached.cache_clear)
        for context in (
            _driver(),
            patch.multiple(torch.cuda, **driver),
            patch.multiple(
                torch, **{n: _made_on_the_host(getattr(torch, n)) for n in ("tensor", "as_tensor")}
            ),
            patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor),
            # `Module.to` must make new parameters, since the old ones cannot take the class `OnGpu`.
            patch.object(torch.__future__, "get_overwrite_module_params_on_conversion", lambda: True),
            patch.object(backend, "_build_failure", lambda kind: None),
            patch.object(backend, "gpu_selection", SimpleNamespace(gpu_fallback_reason=lambda *_: None)),
            patch.object(cuda, "load_extension", lambda kind: kernels),
            patch.object(gpu_selection, "load_extension", lambda kind: kernels),
            torch.autograd.set_multithreading_enabled(False),
            recorder,
        ):
            stack.enter_context(context)
        yield recorder
