"""The one local training loop, and all else that a method's client half may do with its data."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn
from torch_geometric.data import Batch

from fedgraph.data.transfer import to_device
from fedgraph.errors import RunError
from fedgraph.training.arithmetic import read_numbers
from fedgraph.training.client import ClientData
from fedgraph.training.learner import Learner
from fedgraph.training.loss import Loss
from fedgraph.training.mixup import mix_up
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.optimiser import OptimiserState
from fedgraph.training.prefetch import prefetched
from fedgraph.training.schedule import learning_rate
from fedgraph.training.seeding import derive_seed, random_stream
from fedgraph.training.weights import Weights, moved


class Trainer:
    """One client's data and device, for one request.

    Attributes:
        labelled: The clips whose labels may be used: the training clips, or an unseen client's support set.
        record: Plain values to add to this client's entry in `metrics.jsonl`.
    """

    def __init__(
        self,
        workbench: ModelPool,  # a released argument name
        data: ClientData,
        round_number: int,
        optimiser_states: Sequence[OptimiserState] = (),
    ) -> None:
        """`optimiser_states` is what the method of that name returned in the client's last round."""
        pool = workbench
        self.client = data.client
        self.round_number = round_number
        self.device = pool.device
        self.lr = learning_rate(pool.task.train, round_number)
        self.labelled = data.support if data.client.unseen else data.train
        self.record: dict[str, Any] = {}
        self._pool, self._task, self._data = pool, pool.task, data
        self._keys = (pool.task.seed, round_number, data.client.index)
        self._num_classes = pool.task.template.classifier.out_features
        self._loss = Loss(pool.task.train, data, self._num_classes, self.device)
        self._earlier_states = optimiser_states
        self._trained_learners: list[Learner] = []
        self._unchecked: list[Tensor] = []

    def learner(
        self, weights: Weights, trained: Collection[str] | None = None, lr: float | None = None
    ) -> Learner:
        """A model loaded with `weights`. Only the `trained` tensors move; with none, it is frozen."""
        parameters = self._task.names.parameters
        position = len(self._trained_learners)
        learner = Learner(
            self._pool.acquire(),
            weights,
            parameters if trained is None else parameters.intersection(trained),
            train=self._task.train,
            lr=self.lr if lr is None else lr,
            criterion=self.criterion,
            autocast=self._pool.autocast(),
            seed=derive_seed(*self._keys, "dropout"),
            optimiser_state=self._earlier_states[position] if position < len(self._earlier_states) else None,
            graphs=self._pool.graphs,
        )
        if learner.parameters:
            self._trained_learners.append(learner)
        return learner

    def on_clips(self, clips: np.ndarray) -> "Trainer":
        """The trainer of a client that has only these training clips. Earlier learners must not be used."""
        self._pool.release_all()
        client = replace(self.client, train_clips=len(clips), test_clips=0)
        data = replace(self._data, client=client, train=clips, test=clips[:0], support=clips[:0])
        return Trainer(self._pool, data, self.round_number)

    @property
    def data(self) -> ClientData:
        return self._data

    def optimiser_states(self) -> list[OptimiserState]:
        """The optimiser's state of each learner that is not frozen, in the order of their creation."""
        return [learner.optimiser_state() for learner in self._trained_learners]

    def fit(
        self,
        learner: Learner,
        backward: Callable[[Any], Tensor] | None = None,
        batches: Iterable[Any] | None = None,
    ) -> int:
        """Take one optimiser step per batch, and return the number of steps.

        Args:
            backward: Sets the learner's gradients from a batch and returns the loss.
            batches: By default, this round's `batches()`.
        """
        losses = []
        for batch in self.batches() if batches is None else batches:
            loss = (backward or learner.backward)(batch)
            losses.append(torch.as_tensor(loss, dtype=torch.float64).detach())
            self.require_finite(losses[-1])
            learner.step()
        self.finish_checks()
        if losses:
            self.record.setdefault("loss", sum(read_numbers(losses)) / len(losses))
        return len(losses)

    def batches(
        self, epochs: int | None = None, purpose: str = "train", size: int | None = None
    ) -> Iterator[Batch]:
        """Shuffled, augmented batches of the labelled clips: the same ones for the same `purpose`."""
        rng, train = random_stream(*self._keys, purpose), self._task.train
        batches = (
            mix_up(batch, train.mixup, self._num_classes, rng) if train.mixup else batch
            for _ in range(train.local_epochs if epochs is None else epochs)
            for batch in self._load(rng.permutation(self.labelled), rng, size)
        )
        return self._on_device(batches)

    def plain_batches(self, clips: np.ndarray) -> Iterator[Batch]:
        """Batches of `clips`, in order and not augmented."""
        return self._on_device(self._load(clips, None))

    def test_logits(self, model: Callable[[Batch], Tensor]) -> Tensor:
        """The logits of the client's test clips, averaged over `preprocess.crops`."""
        data, logits = self._data, []
        for indices in self._split(data.test):
            crops = data.load_crops(indices) if data.load_crops else [data.load(indices, None)]
            logits.append(torch.stack([model(to_device(batch, self.device)) for batch in crops]).mean(dim=0))
        return torch.cat(logits)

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
        return moved(weights, self.device)

    def require_finite(self, loss: float | Tensor) -> None:
        """Stop the run on a NaN or an infinity. A tensor on a GPU is checked later, by `finish_checks`."""
        if isinstance(loss, Tensor) and not loss.is_cpu:
            self._unchecked.append(loss.detach())
        elif not math.isfinite(loss):
            raise RunError(
                f"The loss of client '{self.client.name}' became {float(loss)} in round {self.round_number}. "
                f"Lower the learning rate with --set train.optimizer={self._task.train.optimizer} "
                "--set train.lr=..., or check that client's clips."
            )

    def finish_checks(self) -> None:
        """Wait for the GPU once, and check what `require_finite` has put off. `fit` ends with this."""
        unchecked, self._unchecked = self._unchecked, []
        for loss in read_numbers(unchecked):
            self.require_finite(loss)

    def _on_device(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches if self.device.type == "cpu" else prefetched(batches):
            yield to_device(batch, self.device)

    def _load(
        self, clips: np.ndarray, rng: np.random.Generator | None, size: int | None = None
    ) -> Iterator[Batch]:
        for indices in self._split(clips, size):
            yield self._data.load(indices, rng)

    def _split(self, clips: np.ndarray, size: int | None = None) -> list[np.ndarray]:
        if len(clips) == 0:
            return []
        size = size or self._task.train.batch_size
        # A last clip on its own joins the batch before it: batch norm cannot use a batch of one.
        end = len(clips) - 1 if size > 1 else len(clips)
        return np.split(clips, range(size, end, size))
