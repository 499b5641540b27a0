"""The one local training loop, and all else that a method's client half may do with its data."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
from torch import Tensor
from torch.optim.swa_utils import update_bn
from torch_geometric.data import Batch

from fedgraph.errors import RunError
from fedgraph.training.client import ClientData
from fedgraph.training.learner import Learner
from fedgraph.training.loss import Loss
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.schedule import learning_rate
from fedgraph.training.seeding import derive_seed, random_stream
from fedgraph.training.weights import Weights


class Trainer:
    """One client's data and device, for one request.

    Attributes:
        labelled: The clips whose labels may be used: the training clips, or an unseen client's support set.
        record: Plain values to add to this client's entry in `metrics.jsonl`.
    """

    def __init__(self, pool: ModelPool, data: ClientData, round_number: int) -> None:
        self.client = data.client
        self.round_number = round_number
        self.device = pool.device
        self.lr = learning_rate(pool.task.train, round_number)
        self.labelled = data.support if data.client.unseen else data.train
        self.record: dict[str, Any] = {}
        self._pool, self._task, self._data = pool, pool.task, data
        self._keys = (pool.task.seed, round_number, data.client.index)
        self._loss = Loss(pool.task.train, data, pool.task.template.classifier.out_features, self.device)

    def learner(
        self, weights: Weights, trained: Collection[str] | None = None, lr: float | None = None
    ) -> Learner:
        """A model loaded with `weights`. Only the `trained` tensors move; with none, it is frozen."""
        parameters = self._task.names.parameters
        return Learner(
            self._pool.acquire(),
            weights,
            parameters if trained is None else parameters.intersection(trained),
            train=self._task.train,
            lr=self.lr if lr is None else lr,
            criterion=self.criterion,
            autocast=self._pool.autocast(),
            seed=derive_seed(*self._keys, "dropout"),
        )

    def fit(
        self,
        learner: Learner,
        backward: Callable[[Any], Tensor] | None = None,
        batches: Iterable[Any] | None = None,
    ) -> int:
        """Take one SGD step per batch, and return the number of steps.

        Args:
            backward: Sets the learner's gradients from a batch and returns the loss.
            batches: By default, this round's `batches()`.
        """
        losses = []
        for batch in self.batches() if batches is None else batches:
            losses.append(float((backward or learner.backward)(batch)))
            self.require_finite(losses[-1])
            learner.step()
        if losses:
            self.record.setdefault("loss", sum(losses) / len(losses))
        return len(losses)

    def batches(
        self, epochs: int | None = None, purpose: str = "train", size: int | None = None
    ) -> Iterator[Batch]:
        """Shuffled, augmented batches of the labelled clips: the same ones for the same `purpose`."""
        rng = random_stream(*self._keys, purpose)
        for _ in range(self._task.train.local_epochs if epochs is None else epochs):
            yield from self._load(rng.permutation(self.labelled), rng, size)

    def plain_batches(self, clips: np.ndarray) -> Iterator[Batch]:
        """Batches of `clips`, in order and not augmented."""
        return self._load(clips, None)

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean training loss."""
        return self._loss(logits, labels)

    def restrict(self, logits: Tensor) -> Tensor:
        """Logits in full precision. Under `train.own_classes`, other clients' classes are ruled out."""
        return self._loss.restrict(logits)

    def with_own_statistics(self, weights: Weights) -> Weights:
        """`weights`, with batch norm statistics measured on this client's clips. No label is used."""
        clips = self._data.test if self.client.unseen else self._data.train
        learner = self.learner(weights)
        # Shuffled, since batches of one class each would understate the variance.
        shuffled = random_stream(*self._keys, "statistics").permutation(clips)
        with learner.computing():
            update_bn(self.plain_batches(shuffled), learner.model)
        return learner.weights()

    def on_device(self, weights: Weights) -> Weights:
        """Tensors to compute with beside a learner's. They may be the caller's own, so only read them."""
        return {name: tensor.to(self.device) for name, tensor in weights.items()}

    def require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise RunError(
                f"The loss of client '{self.client.name}' became {loss} in round {self.round_number}. "
                "Lower the learning rate with --set train.lr=..., or check that client's clips."
            )

    def _load(
        self, clips: np.ndarray, rng: np.random.Generator | None, size: int | None = None
    ) -> Iterator[Batch]:
        if len(clips) == 0:
            return
        size = size or self._task.train.batch_size
        # A last clip on its own joins the batch before it: batch norm cannot use a batch of one.
        end = len(clips) - 1 if size > 1 else len(clips)
        for indices in np.split(clips, range(size, end, size)):
            yield self._data.load(indices, rng).to(self.device)
