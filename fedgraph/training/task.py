"""What the members of a federation agree on, and what each of them holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import nn
from torch_geometric.data import Batch

from fedgraph.config import TrainConfig
from fedgraph.errors import InputError
from fedgraph.federation.payload import Weights
from fedgraph.models.base import SkeletonModel
from fedgraph.training.seeding import seeded_torch
from fedgraph.training.weights import TensorNames, copy_weights, live_tensors


@dataclass(frozen=True)
class Task:
    """The model and the training recipe. Both halves of a method may read it.

    Attributes:
        build_model: Makes a model with weights drawn from torch's global generator.
        pretrained: Tensors that replace the random ones in the initial model.
    """

    build_model: Callable[[], SkeletonModel]
    train: TrainConfig
    seed: int
    pretrained: Weights | None = None

    @cached_property
    def template(self) -> SkeletonModel:
        """A model to ask about its structure. It is never trained."""
        model = self.seeded_model("initial")
        if not isinstance(getattr(model, "classifier", None), nn.Linear):
            raise InputError(
                f"{type(model).__name__} has no linear layer named `classifier`. "
                "Give it one, from its features to `self.num_classes` logits."
            )
        return model

    @cached_property
    def names(self) -> TensorNames:
        return TensorNames.of(self.template)

    @cached_property
    def initial(self) -> Weights:
        """The common initial model."""
        return copy_weights(live_tensors(self.template)) | (self.pretrained or {})

    def random_weights(self, purpose: str) -> Weights:
        """Another initial model, the same for the same `purpose`."""
        return copy_weights(live_tensors(self.seeded_model(purpose)))

    def seeded_model(self, purpose: str) -> SkeletonModel:
        with seeded_torch(self.seed, "model", purpose):
            return self.build_model()


@dataclass(frozen=True)
class Client:
    """All that the server knows of a client. `index` is its place in the client order."""

    index: int
    name: str
    train_clips: int
    test_clips: int

    @property
    def unseen(self) -> bool:
        """Whether it never trains, and is only scored."""
        return self.train_clips == 0


@dataclass(frozen=True)
class ClientData:
    """One client's clips, as indices into `labels`, `subjects` and `load`.

    Attributes:
        support: Labelled clips that an unseen client may adapt on. They are not scored.
        load: Makes a batch, augmented if it is given a random stream.
    """

    client: Client
    train: np.ndarray
    test: np.ndarray
    support: np.ndarray
    labels: np.ndarray
    subjects: Sequence[str]
    load: Callable[[np.ndarray, np.random.Generator | None], Batch]
