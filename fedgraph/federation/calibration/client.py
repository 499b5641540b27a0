"""The client's half of calibration: the sums that it sends, and the fit of its own model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.data.transfer import to_device
from fedgraph.federation.calibration.fit import Calibration
from fedgraph.federation.calibration.measures import measure_clips
from fedgraph.federation.calibration.sums import training_sums
from fedgraph.federation.ensemble import Ensemble, EnsembleModel, single
from fedgraph.federation.method import Method
from fedgraph.federation.payload import Payload, digest
from fedgraph.training.client import ClientData
from fedgraph.training.seeding import random_stream
from fedgraph.training.trainer import Trainer


@dataclass(frozen=True)
class ClientCalibrator:
    """Serves one request of one client."""

    method: Method
    trainer: Trainer
    data: ClientData
    autocast: Callable[[], torch.autocast]

    def reply(self, message: Payload, state: Payload) -> Payload:
        """The sums of the general model, or of the client's own if the method has no general one."""
        if "general" in message:
            return self._sums(single(message["general"]), np.arange(self._num_classes))
        ensemble = self.method.scored_model(self.trainer, message["scoring"], state)
        return {} if ensemble is None else self._sums(ensemble, self._allowed)

    def fit(self, ensemble: Ensemble, request: Payload) -> Calibration | None:
        """A personal model is fitted here. The general one, and an unseen client's, take the pooled fit."""
        pooled = Calibration(**request["pooled"]) if request["pooled"] else None
        if self.data.client.unseen:
            return pooled
        is_general = [*map(digest, ensemble["members"])] == [request["general"]]
        if pooled and is_general and not self.method.task.train.own_classes:
            return pooled
        return Calibration.fit(self._sums(ensemble, self._allowed), pooled)

    def judge(self, fit: Calibration, test_logits: Tensor) -> Payload:
        """What `Response.predictions` gains from a calibration."""
        measured = measure_clips(test_logits[:, self._allowed].double(), self.data.describe(self.data.test))
        known = torch.from_numpy(fit.unknown_reasons(measured) == "")
        return {"temperature": fit.temperature, "known": known}

    @property
    def _num_classes(self) -> int:
        return self.method.task.template.classifier.out_features

    @property
    def _allowed(self) -> np.ndarray:
        return np.flatnonzero(self.trainer.restrict(torch.zeros(self._num_classes)).isfinite().numpy())

    @torch.no_grad()
    def _sums(self, ensemble: Ensemble, allowed: np.ndarray) -> Payload:
        members = [self.trainer.learner(weights, trained=()).model for weights in ensemble["members"]]
        model, task = EnsembleModel(members, ensemble["shares"], ensemble["averaged"]), self.method.task

        def logits(batch: Batch) -> Tensor:
            with self.autocast():
                return model(to_device(batch, self.trainer.device)).cpu()

        rng = random_stream(task.seed, self.data.client.index, "calibration")
        return training_sums(self.data, logits, allowed, rng, task.train.batch_size)
