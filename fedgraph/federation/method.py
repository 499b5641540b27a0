"""The interface of a federated method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from fedgraph.federation.ensemble import Ensemble
from fedgraph.federation.payload import Payload
from fedgraph.training.client import Client
from fedgraph.training.task import Task
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import Weights


@dataclass(frozen=True)
class Reply:
    """What one client sent back."""

    client: Client
    payload: Payload


@dataclass(frozen=True)
class Round:
    """A round, as the server half sees it.

    Attributes:
        number: Counted from 1.
        clients: Every client, present or not, in client order.
        ask: `ask(clients, message_for)` runs a one-off exchange with the client half's `answer`.
        record: Plain values to add to this round's line of `metrics.jsonl`.
    """

    number: int
    clients: Sequence[Client]
    ask: Callable[[Sequence[Client], Callable[[Client], Payload]], Iterator[Reply]]
    record: dict[str, Any]


class Method(ABC):
    """A server half and a client half, which may run on different machines.

    A method keeps nothing on `self` and changes no argument in place: all that lasts is in the states
    that it returns, so any round can be checkpointed, or run again. A client's state starts as `{}`.
    """

    @dataclass
    class Settings:
        """The method's `method.*` config keys."""

    #: Whether all training clips go to one client, which only a simulation can do.
    pools_data: ClassVar[bool] = False
    #: Whether the server must see each client's reply. If not, the replies' sum is enough.
    needs_each_reply: ClassVar[bool] = True
    #: Whether the method's equations hold only for SGD whose momentum starts each round at zero.
    needs_plain_sgd: ClassVar[bool] = False
    #: Whether scoring an unseen client sends the server tensors that the other clients otherwise keep.
    collects_personal_tensors: ClassVar[bool] = False

    def __init__(self, settings: Any, task: Task) -> None:
        self.settings = settings
        self.task = task

    @classmethod
    def resolve(cls, settings: Any, rounds: int, training_clients: int) -> Any:
        """Fill in the settings whose defaults depend on the run, so that the run can store them."""
        return settings

    @property
    def scored_with(self) -> str:
        """Completes "Each client is scored with ...", in summaries and reports. A class attribute will do."""
        return f"the model that {type(self).__name__} gives it"

    @property
    def unseen_scored_with(self) -> str:
        """The same, for clients that never train."""
        return self.scored_with

    @property
    def shared(self) -> frozenset[str]:
        """The tensors that a training reply's `model` must hold."""
        return self.task.names.all

    # The server half.

    @abstractmethod
    def initial_state(self, clients: Sequence[Client]) -> Payload:
        """The server's state before round 1."""

    def admit(self, state: Payload, clients: Sequence[Client], joining: Sequence[Client]) -> Payload:
        """The server's state once real sites have joined a run under way. `clients` includes `joining`."""
        return state

    @abstractmethod
    def message(self, state: Payload, client: Client) -> Payload:
        """What a client trains from."""

    def fault_in(self, reply: Payload) -> str | None:
        """Why a training reply must be rejected for what it holds beside `model`, or None."""
        return None

    @abstractmethod
    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        """The next state. There is at least one reply, and they arrive one at a time, in client order."""

    def scoring_messages(self, state: Payload, this_round: Round) -> Callable[[Client], Payload]:
        """What each client is scored from: by default, what it would receive next."""
        return lambda client: self.message(state, client)

    @abstractmethod
    def general_model(self, state: Payload) -> Weights | None:
        """The model for someone outside the federation, if the method has one."""

    # The client half.

    @abstractmethod
    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        """The reply, and the client's next state."""

    @abstractmethod
    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        """The model to score this client with, or None if the method has none for it."""

    def answer(self, trainer: Trainer, message: Payload, state: Payload) -> Payload:
        """The reply to `Round.ask`."""
        raise NotImplementedError(f"{type(self).__name__} asks its clients but defines no `answer`.")
