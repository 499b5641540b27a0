"""One model on a client's device, with its loss and its optimiser."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch_geometric.data import Batch

from fedgraph.config import TrainConfig
from fedgraph.models.base import SkeletonModel
from fedgraph.training.arithmetic import cloned
from fedgraph.training.cuda_graphs import CudaGraphs
from fedgraph.training.optimiser import Optimiser, OptimiserState
from fedgraph.training.seeding import seeded_torch
from fedgraph.training.weights import Weights, copy_weights, live_tensors, load_weights


class Learner:
    """A loaded model and its optimiser. Get one from `Trainer.learner`.

    Attributes:
        parameters: The live tensors that `step` moves, by name.
        criterion: Maps logits and labels to the mean loss.
    """

    def __init__(
        self,
        model: SkeletonModel,
        weights: Weights,
        trained: Collection[str],
        *,
        train: TrainConfig,
        lr: float,
        criterion: Callable[[Tensor, Tensor], Tensor],
        autocast: torch.autocast,
        seed: int,
        optimiser_state: OptimiserState | None = None,
        graphs: CudaGraphs | None = None,
    ) -> None:
        self.model = model
        self.criterion = criterion
        self._tensors = live_tensors(model)
        self._train, self._lr, self._autocast, self._seed = train, lr, autocast, seed
        self._passes, self._graphs = 0, graphs
        self._earlier_state = optimiser_state or {}
        load_weights(self._tensors, weights)
        self.parameters: Weights = {name: p for name, p in model.named_parameters() if name in trained}
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(name in trained).grad = None
        self._freeze_untrained_layers()
        self._new_norms = _new_norms(model)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The context of a forward pass: the run's precision, and this model's own dropout stream."""
        self._passes += 1
        device = self.model.classifier.weight.device
        with seeded_torch(self._seed, self._passes, device=device), self._autocast, self._averaging():
            yield

    def logits(self, batch: Batch) -> Tensor:
        with self.computing():
            return self.model(batch)

    def backward(self, batch: Batch) -> Tensor:
        """Set the gradients to those of the loss on `batch`, and return that loss."""
        # While statistics are averaged, each pass has another momentum, and no graph would be used again.
        if self._graphs is None or any(
            (seen + self._passes) * least < 1 for _, least, seen in self._new_norms
        ):
            logits = self.logits(batch)
        else:
            with self.computing():
                logits = self._graphs.logits(self.model, batch, list(self.parameters.values()))
        return self.differentiate(self.criterion(logits, batch.y))

    def differentiate(self, loss: Tensor) -> Tensor:
        """Set the gradients to those of `loss`, and return it detached."""
        gradients = torch.autograd.grad(loss, list(self.parameters.values()), materialize_grads=True)
        # Methods change gradients in place, and autograd may hand one tensor to two parameters.
        copies = cloned(dict(zip(self.parameters, gradients, strict=True)), layout=self.parameters)
        for name, parameter in self.parameters.items():
            parameter.grad = copies[name]
        return loss.detach()

    @property
    def gradients(self) -> Weights:
        """The live gradients, which a method may correct before `step`."""
        return {name: p.grad for name, p in self.parameters.items() if p.grad is not None}

    def step(self) -> None:
        self._optimiser.step()

    def weights(self) -> Weights:
        """A snapshot of all the model's tensors."""
        return copy_weights(self._tensors)

    def optimiser_state(self) -> OptimiserState:
        """A snapshot of the optimiser's state, from which a later round can go on."""
        return self._optimiser.state()

    @cached_property
    def _optimiser(self) -> Optimiser:
        return Optimiser(self.parameters, self._train, self._lr, self._earlier_state)

    @contextmanager
    def _averaging(self) -> Iterator[None]:
        """Make running statistics the plain mean of their first batches.

        They start from 0 and 1, which a moving average takes dozens of steps to forget. A small client's
        whole run may be shorter than that, and its well-fitted model would then predict at chance.
        """
        for norm, momentum, seen in self._new_norms:
            norm.momentum = max(momentum, 1 / (seen + self._passes))
        try:
            yield
        finally:
            for norm, momentum, _ in self._new_norms:
                norm.momentum = momentum

    def _freeze_untrained_layers(self) -> None:
        """A part with parameters, none of them trained, must not move its running statistics either."""
        self.model.train()
        if all(parameter.requires_grad for parameter in self.model.parameters()):
            return
        for module in self.model.modules():
            trained = [parameter.requires_grad for parameter in module.parameters()]
            if trained and not any(trained):
                module.eval()


def _new_norms(model: nn.Module) -> list[tuple[_BatchNorm, float, int]]:
    """The training batch norm layers that have seen under 1/momentum batches, with momentum and count."""
    norms = [
        (module, module.momentum, module.num_batches_tracked)
        for module in model.modules()
        if isinstance(module, _BatchNorm) and module.training
        if module.momentum and module.num_batches_tracked is not None
    ]
    counts = torch.stack([seen for _, _, seen in norms]).tolist() if norms else []
    counted = [(norm, momentum, seen) for (norm, momentum, _), seen in zip(norms, counts, strict=True)]
    return [(norm, momentum, seen) for norm, momentum, seen in counted if seen * momentum < 1]
