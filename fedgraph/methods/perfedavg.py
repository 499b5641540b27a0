"""Federated meta-learning."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.methods import Ensemble, FedAvg, Learner, Payload, Trainer, Weights, setting, single
from fedgraph.training.arithmetic import add, assign, cloned, difference
from fedgraph.training.weights import copy_weights


class PerFedAvg(FedAvg):
    """From "Personalized Federated Learning with Theoretical Guarantees: A Model-Agnostic Meta-Learning
    Approach" (Fallah, Mokhtari and Ozdaglar, NeurIPS 2020).

    Clients train a model to be good after one step of size a. On batches B₁, B₂ and B₃:

        q = ∇f(x − a∇f(x; B₁); B₂),   x ← x − ηq.

    The Hessian-free variant takes a[∇f(x + δq; B₃) − ∇f(x − δq; B₃)] / 2δ from q. The server is FedAvg's.
    """

    @dataclass
    class Settings:
        #: a.
        inner_lr: float = setting(0.01, at_least=0)
        hessian_free: bool = False
        delta: float = setting(0.001, above=0)

    scored_with = "the global model after one step on a batch of its training clips"
    unseen_scored_with = "the global model after one step on its support set, or nothing if it has none"

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        inner_lr, delta = self.settings.inner_lr, self.settings.delta
        # Only `learner` keeps its running statistics, and it sees B₂ alone.
        learner, probe = (trainer.learner(message["model"]) for _ in range(2))
        # Two learners, so that both sides of the difference draw the same dropout masks.
        sides = [trainer.learner(message["model"]) for _ in range(2 if self.settings.hessian_free else 0)]
        size = self._batch_size(len(trainer.labelled))
        third_batches = trainer.batches(purpose="hessian", size=size)

        def backward(pair: tuple[Batch, Batch]) -> Tensor:
            outer, inner = pair
            x = cloned(learner.parameters)
            _move(probe, x).backward(inner)
            loss = _move(learner, x, probe.gradients, -inner_lr).backward(outer)
            q = _move(learner, x).gradients
            if sides:
                third = next(third_batches)
                for side, step in zip(sides, (delta, -delta), strict=True):
                    _move(side, x, q, step).backward(third)
                ahead, behind = (side.gradients for side in sides)
                add(q, difference(ahead, behind), -inner_lr / (2 * delta))
            return loss

        trainer.fit(learner, backward, _consecutive_pairs(trainer.batches(size=size)))
        return {"model": learner.weights()}, state

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        batch = next(trainer.batches(purpose="adapt"), None)
        if batch is None:
            return None
        learner = trainer.learner(message["model"])
        learner.backward(batch)
        add(learner.parameters, learner.gradients, -self.settings.inner_lr)
        return single(message["model"] | copy_weights(learner.parameters))

    def _batch_size(self, clips: int) -> int:
        """A client whose clips make one batch splits it, unless that would leave a clip on its own."""
        usual = self.task.train.batch_size
        return usual if clips > usual + 1 else min(usual, max((clips + 1) // 2, 2))


def _consecutive_pairs(batches: Iterator[Batch]) -> Iterator[tuple[Batch, Batch]]:
    """Pairs (B₂, B₁). The last batch is followed by the first."""
    first = next(batches)
    return pairwise(chain([first], batches, [first]))


def _move(learner: Learner, start: Weights, direction: Weights | None = None, step: float = 0.0) -> Learner:
    """Set the parameters to `start + step·direction`."""
    assign(learner.parameters, start)
    if direction is not None:
        add(learner.parameters, direction, step)
    return learner
