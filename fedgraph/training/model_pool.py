"""The device that a process trains on, and the models that its clients take turns to use."""

from copy import deepcopy

import torch

from fedgraph.models.base import SkeletonModel
from fedgraph.training.task import Task


class Workbench:
    """Lends models for one request at a time, so device memory does not grow with the number of clients."""

    def __init__(self, task: Task, device: torch.device, precision: str = "fp32") -> None:
        self.task = task
        self.device = device
        self._precision = precision
        self._models: list[SkeletonModel] = []
        self._lent = 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._precision == "bf16")

    def borrow_model(self) -> SkeletonModel:
        """A model with arbitrary weights, which is the caller's until `take_back_models`."""
        if self._lent == len(self._models):
            self._models.append(deepcopy(self.task.template).to(self.device))
        self._lent += 1
        return self._models[self._lent - 1]

    def take_back_models(self) -> None:
        self._lent = 0
