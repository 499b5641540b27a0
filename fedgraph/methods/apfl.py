"""Adaptive personalised federated learning."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.methods import Ensemble, FedAvg, Learner, Payload, Trainer, Weights, pick, setting, single
from fedgraph.training.arithmetic import difference, inner_product, interpolate, scale


class APFL(FedAvg):
    """From "Adaptive Personalized Federated Learning" (Deng, Kamani and Mahdavi, arXiv:2003.13461).

    A client keeps a private model u and a weight α. With x its copy of the global model w, and
    h = ∇f(αu + (1 − α)x), each batch makes three updates from the values before it:

        x ← x − η∇f(x),   u ← u − ηαh,   α ← clip(α − η_α⟨h, u − x⟩, 0, 1).

    Only x is sent, and the server is FedAvg's. The client is scored with αu + (1 − α)w.
    u never runs alone, so the running statistics stored with it are those of the mixture.
    """

    @dataclass
    class Settings:
        alpha: float = setting(0.01, between=(0, 1))
        adaptive: bool = True
        #: η_α. By default, the round's learning rate.
        alpha_lr: float | None = setting(None, at_least=0)
        #: Mix the two models' parameters, as the paper does, or their logits, as its code does.
        mix: str = setting("parameters", choices=("parameters", "logits"))
        #: Score with the statistics that the mixture gathered in training, or measure them again.
        statistics: str = setting("running", choices=("running", "measured"))

    scored_with = "its own mixture of the global model and its private one"

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        private_weights, first_alpha = self._private(state)
        # α stays on the device, so that no step waits to read its gradient.
        alpha = torch.tensor(first_alpha, dtype=torch.float64, device=trainer.device)
        alpha_lr = trainer.lr if self.settings.alpha_lr is None else self.settings.alpha_lr
        shared = trainer.learner(message["model"])
        private = trainer.learner(private_weights)
        mixture = trainer.learner(private_weights) if self.settings.mix == "parameters" else None

        def backward(batch: Batch) -> Tensor:
            nonlocal alpha
            if mixture is None:
                loss, alpha_gradient = backward_mixing_logits(batch, shared, private, alpha)
            else:
                loss, alpha_gradient = backward_mixing_parameters(batch, shared, private, mixture, alpha)
            trainer.require_finite(alpha_gradient)
            private.step()
            if self.settings.adaptive:
                alpha = (alpha - alpha_lr * alpha_gradient.double()).clamp(0, 1)
            return loss

        trainer.fit(shared, backward)
        trainer.record["alpha"] = float(alpha)
        kept = (mixture or private).weights() | pick(private.weights(), private.parameters)
        return {"model": shared.weights()}, {"private": kept, "alpha": alpha.cpu()}

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        shared = message["model"]
        if not state:
            return single(shared)
        private, alpha = self._private(state)
        measure = self.settings.statistics == "measured"
        if self.settings.mix == "logits":
            members = [trainer.with_own_statistics(each) if measure else each for each in (private, shared)]
            return Ensemble(members=members, shares=[alpha, 1 - alpha], averaged="logits")
        parameters = pick(shared, self.task.names.parameters)
        mixed = private | {name: tensor.lerp(private[name], alpha) for name, tensor in parameters.items()}
        return single(trainer.with_own_statistics(mixed) if measure else mixed)

    def _private(self, state: Payload) -> tuple[Weights, float]:
        return state.get("private", self.task.initial), float(state.get("alpha", self.settings.alpha))


def backward_mixing_parameters(
    batch: Batch, shared: Learner, private: Learner, mixture: Learner, alpha: Tensor
) -> tuple[Tensor, Tensor]:
    """Set the gradients of x and u. Return x's loss, and the gradient of α."""
    interpolate(mixture.parameters, shared.parameters, private.parameters, alpha)
    mixture.backward(batch)
    gradients = mixture.gradients
    alpha_gradient = inner_product(gradients, difference(private.parameters, shared.parameters))
    scale(gradients, alpha)
    for name, gradient in gradients.items():
        private.parameters[name].grad = gradient
    return shared.backward(batch), alpha_gradient


def backward_mixing_logits(
    batch: Batch, shared: Learner, private: Learner, alpha: Tensor
) -> tuple[Tensor, Tensor]:
    """The same, for the mixture α·logits(u) + (1 − α)·logits(x)."""
    shared_logits = shared.logits(batch)
    weight = alpha.detach().requires_grad_()
    mixed = weight * private.logits(batch) + (1 - weight) * shared_logits.detach()
    mixed_loss = private.criterion(mixed, batch.y)
    (alpha_gradient,) = torch.autograd.grad(mixed_loss, weight, retain_graph=True)
    private.differentiate(mixed_loss)
    return shared.differentiate(shared.criterion(shared_logits, batch.y)), alpha_gradient
