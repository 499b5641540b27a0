"""Batch norm fused with what follows it."""

from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from fedgraph.ops import batch_norm_act
from fedgraph.ops.backend import check_backend
from fedgraph.ops.dense.settings import NormSettings


class BatchNormAct(_BatchNorm):
    """`leaky_relu(batch_norm(x) + residual)`, with channels last.

    Args:
        num_features: The number of channels.
        slope: The activation's slope below zero: 0 is a ReLU, and 1 is no activation.
        backend: `auto`, `fused` or `reference`.
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, num_features: int, slope: float = 1.0, *, backend: str = "auto") -> None:
        super().__init__(num_features)
        self.slope = slope
        self.backend = check_backend(backend)

    def forward(self, x: Tensor, residual: Tensor | None = None, counts: Tensor | None = None) -> Tensor:
        """`counts[b]` says how many identical entries of the batch `x[b]` stands for."""
        settings = self.settings(counts)._asdict()
        return batch_norm_act(x, self.weight, self.bias, residual=residual, backend=self.backend, **settings)

    def settings(self, counts: Tensor | None) -> NormSettings:
        """The arguments of the next call that take no gradient."""
        batches = self.num_batches_tracked
        momentum = 1 / (int(batches) + 1) if self.momentum is None else self.momentum
        return NormSettings(
            self.running_mean,
            self.running_var,
            batches,
            counts,
            self.training,
            momentum,
            self.eps,
            self.slope,
        )

    def extra_repr(self) -> str:
        return f"{self.num_features}, slope={self.slope}"
