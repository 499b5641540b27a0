"""Aggregation in three steps, contribution, sum and update, for the methods that need only sums."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from fedgraph.errors import InputError
from fedgraph.federation.method import Method, Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.training.weights import WeightedMean, Weights


@dataclass(frozen=True)
class Term:
    """What one client adds to one sum: `weight` times `tensors`. The weight is never negative."""

    tensors: Weights
    weight: float


@dataclass(frozen=True)
class Sum:
    """The sum of the clients' terms, as their weighted mean. Integer counters hold their maximum."""

    mean: Weights
    total_weight: float


class SumMethod(Method):
    """A method whose server needs only sums over the clients, and never a single client's reply.

    `contribution_of` can run on the client, and `update_from_sums` does not know how its sums were made.
    So other code can change the terms, or add them up in its own way, without the method's knowledge.
    """

    needs_each_reply = False
    #: The terms of "model" are new values for tensors of the message's `model`. A client's change is
    #: therefore the difference of the two.
    sum_names: ClassVar[tuple[str, ...]] = ("model",)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Another `aggregate` may read single replies, even if it then calls this one.
        if cls.aggregate is not SumMethod.aggregate:
            cls.needs_each_reply = True

    @abstractmethod
    def contribution_of(self, reply: Reply) -> dict[str, Term]:
        """One client's term for each of `sum_names`."""

    @abstractmethod
    def update_from_sums(self, state: Payload, sums: Mapping[str, Sum], this_round: Round) -> Payload:
        """The server's next state."""

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        means = {name: WeightedMean() for name in self.sum_names}
        for reply in replies:
            terms = self.contribution_of(reply)
            if terms.keys() != means.keys():
                raise InputError(
                    f"{type(self).__name__}.contribution_of returns the terms {list(terms)}, but its "
                    f"sum_names are {list(means)}. Make them the same."
                )
            for name, term in terms.items():
                means[name].add(term.tensors, term.weight)
        sums = {name: Sum(mean.result(), mean.total_weight) for name, mean in means.items()}
        return self.update_from_sums(state, sums, this_round)
