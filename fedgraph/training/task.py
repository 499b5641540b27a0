"""The model and the training settings that all members of a federation share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import nn

from fedgraph.config import TrainConfig
from fedgraph.errors import InputError
from fedgraph.models.base import SkeletonModel
from fedgraph.training.seeding import seeded_torch
from fedgraph.training.weights import TensorNames, Weights, copy_weights, live_tensors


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
        return self.seeded_model("initial")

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
        return seeded_model(self.build_model, self.seed, purpose)


def seeded_model(build_model: Callable[[], SkeletonModel], seed: int, purpose: str) -> SkeletonModel:
    """A new model, whose weights depend on the seed and the purpose alone."""
    with seeded_torch(seed, "model", purpose):
        model = build_model()
    if not isinstance(getattr(model, "classifier", None), nn.Linear):
        raise InputError(
            f"{type(model).__name__} has no linear layer named `classifier`. "
            "Give it one, from its features to `self.num_classes` logits."
        )
    return model
