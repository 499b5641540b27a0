"""The copies of the model on a process's device, which its clients reuse."""

from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy

import torch

from fedgraph.models.base import SkeletonModel
from fedgraph.ops.precision import gpu_settings
from fedgraph.training.cuda_graphs import graphs_for
from fedgraph.training.task import Task


class ModelPool:
    """Reuses models between requests, so device memory does not grow with the number of clients."""

    def __init__(self, task: Task, device: torch.device, precision: str = "fp32") -> None:
        self.task = task
        self.device = device
        self.graphs = graphs_for(device)
        self._precision = precision
        self._models: list[SkeletonModel] = []
        self._in_use = 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._precision == "bf16")

    def settings(self) -> AbstractContextManager[None]:
        """torch's global settings for the forward and backward passes of a request."""
        return nullcontext() if self.device.type == "cpu" else gpu_settings(self._precision)

    def acquire(self) -> SkeletonModel:
        """A model with arbitrary weights, which the caller may use until `release_all`."""
        if self._in_use == len(self._models):
            self._models.append(deepcopy(self.task.template).to(self.device))
        self._in_use += 1
        return self._models[self._in_use - 1]

    def release_all(self) -> None:
        self._in_use = 0
