"""Model-contrastive federated learning."""

from dataclasses import dataclass
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.methods import FedAvg, Learner, Payload, Trainer, setting
from fedgraph.training.arithmetic import read_numbers


class MOON(FedAvg):
    """From "Model-Contrastive Federated Learning" (Li, He and Song, CVPR 2021).

    With z, z_g and z_p a clip's features under the model in training, the global model and the client's
    previous model, the loss is

        cross-entropy + μ·log(1 + exp((cos(z, z_p) − cos(z, z_g)) / τ)).

    A client's first round has no previous model, and so no second term. The server is FedAvg's.
    """

    @dataclass
    class Settings:
        mu: float = setting(1.0, at_least=0)
        #: τ.
        temperature: float = setting(0.5, above=0)

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(message["model"])
        if state:
            frozen = [trainer.learner(each, trained=()) for each in (message["model"], state["previous"])]
            self._fit_with_contrast(trainer, learner, *frozen)
        else:
            trainer.fit(learner)
        weights = learner.weights()
        return {"model": weights}, {"previous": weights}

    def _fit_with_contrast(
        self, trainer: Trainer, learner: Learner, received: Learner, previous: Learner
    ) -> None:
        contrasts = []

        def backward(batch: Batch) -> Tensor:
            with learner.computing():
                features = learner.model.features(batch)
                logits = learner.model.classifier(features)
            loss = learner.criterion(logits, batch.y)
            contrast = contrastive_loss(
                features, _features(received, batch), _features(previous, batch), self.settings.temperature
            )
            contrasts.append(contrast.detach())
            trainer.require_finite(contrasts[-1])
            learner.differentiate(loss + self.settings.mu * contrast)
            return loss.detach()

        trainer.fit(learner, backward)
        trainer.record["contrastive_loss"] = fmean(read_numbers(contrasts))


def contrastive_loss(features: Tensor, positive: Tensor, negative: Tensor, temperature: float) -> Tensor:
    """The second term without μ, as a mean over clips. Each input is `[clips, width]`."""
    features = features.to(torch.promote_types(features.dtype, torch.float32))
    near, far = (F.cosine_similarity(features, other.to(features.dtype)) for other in (positive, negative))
    return F.softplus((far - near) / temperature).mean()


@torch.no_grad()
def _features(frozen: Learner, batch: Batch) -> Tensor:
    with frozen.computing():
        return frozen.model.features(batch)
