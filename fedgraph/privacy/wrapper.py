"""The base of the methods that stand in for another, and send one vector of integers as their reply."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fedgraph.federation.aggregation import SumMethod
from fedgraph.federation.ensemble import Ensemble
from fedgraph.federation.method import Method, Round
from fedgraph.federation.payload import Payload
from fedgraph.training.client import Client
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import Weights

#: The key of a training reply's vector. The server uses only the sum of these, so they may be masked.
VECTOR = "vector"


class MethodWrapper(Method):
    """Leaves all but training and aggregation to `inner`."""

    needs_each_reply = False

    def __init__(self, inner: SumMethod) -> None:
        super().__init__(inner.settings, inner.task)
        self.inner = inner
        # Declarations of the class, which differ here from one instance to the next.
        vars(self).update(
            pools_data=inner.pools_data, collects_personal_tensors=inner.collects_personal_tensors
        )

    @property
    def scored_with(self) -> str:
        return self.inner.scored_with

    @property
    def unseen_scored_with(self) -> str:
        return self.inner.unseen_scored_with

    @property
    def shared(self) -> frozenset[str]:
        return frozenset()

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        return self.inner.initial_state(clients)

    def admit(self, state: Payload, clients: Sequence[Client], joining: Sequence[Client]) -> Payload:
        return self.inner.admit(state, clients, joining)

    def message(self, state: Payload, client: Client) -> Payload:
        return self.inner.message(state, client)

    def scoring_messages(self, state: Payload, this_round: Round) -> Callable[[Client], Payload]:
        return self.inner.scoring_messages(state, this_round)

    def general_model(self, state: Payload) -> Weights | None:
        return self.inner.general_model(state)

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        return self.inner.scored_model(trainer, message, state)

    def answer(self, trainer: Trainer, message: Payload, state: Payload) -> Payload:
        raise NotImplementedError(
            f"{type(self.inner).__name__} asks single clients, which no privacy setting allows."
        )

    def length_of(self, names: Sequence[str]) -> int:
        """The number of values in the model's tensors of these names."""
        return sum(self.task.initial[name].numel() for name in names)

    def unflatten(self, values: Tensor, names: Sequence[str]) -> Weights:
        """The inverse of `flatten`, in the model's shapes and types."""
        weights = {}
        for name, part in zip(names, values.split([self.length_of([name]) for name in names]), strict=True):
            like = self.task.initial[name]
            weights[name] = (part if like.is_floating_point() else part.round()).view_as(like).to(like.dtype)
        return weights


def flatten(weights: Weights, names: Sequence[str]) -> Tensor:
    """Those tensors as one float64 vector in main memory."""
    return torch.cat([torch.zeros(0), *(weights[name].flatten().cpu().double() for name in names)]).double()


def is_vector(value: object, length: int) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.int64 and value.shape == (length,)
