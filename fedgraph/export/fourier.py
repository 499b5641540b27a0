"""Real Fourier transforms as matrix products, since ONNX Runtime 1.21 cannot load an exported `irfft`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class FourierByMatrices(TorchFunctionMode):
    """Replaces `rfft(x, n=n)` and `irfft(x, n=n)`. The axes are a clip's joints or frames, and so short."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if len(args) == 1 and kwargs.keys() == {"n"}:
            func = {torch.fft.rfft: _rfft, torch.fft.irfft: _irfft}.get(func, func)
        return func(*args, **kwargs)


def _rfft(signal: Tensor, n: int) -> Tensor:
    pairs = np.fft.rfft(np.eye(signal.size(-1)), n).view(np.float64)
    return torch.view_as_complex((signal @ signal.new_tensor(pairs.tolist())).unflatten(-1, (-1, 2)))


def _irfft(spectrum: Tensor, n: int) -> Tensor:
    pairs = torch.view_as_real(spectrum).flatten(-2)
    return pairs @ pairs.new_tensor(np.fft.irfft(np.eye(pairs.size(-1)).view(np.complex128), n).tolist())
