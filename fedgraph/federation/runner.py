"""What travels between the server and a client, and the interface of what carries it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from fedgraph.federation.payload import Payload

Kind = Literal["train", "ask", "calibrate", "score"]


@dataclass(frozen=True)
class Request:
    """One job for one client. Every field is a payload or a plain value.

    Attributes:
        state: What the client's last accepted response gave as its `state`.
        final: Whether this is the last scoring, after which the client's model is kept.
        attention: Whether scoring should also measure the attention map.
        calibration: In the last scoring, if the client's model is to be calibrated: `calibration_request`.
    """

    kind: Kind
    round_number: int
    client: int
    message: Payload
    state: Payload
    final: bool = False
    attention: bool = False
    calibration: Payload | None = None


@dataclass(frozen=True)
class Response:
    """A client's result. Only `reply` and `record` are meant to reach the server.

    Attributes:
        state: The client's next state, or None if it is unchanged.
        predictions: Per test clip: `clips`, `labels`, `subjects`, `sources` and `logits`. With a
            calibration, also `known` and its one `temperature`.
        model: The `Ensemble` that the last scoring used.
        calibration: The fields of that model's `Calibration`.
        summed: Whether the scores in `reply` are a secure sum over all sites, and not this client's.
    """

    client: int
    reply: Payload
    record: Payload = field(default_factory=dict)
    state: Payload | None = None
    predictions: Payload | None = None
    model: Payload | None = None
    calibration: Payload | None = None
    summed: bool = False


class Runner(Protocol):
    """Carries requests to clients. It knows no method."""

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        """Yield responses in the order of `clients`, leaving out any client that did not respond."""


@dataclass(frozen=True)
class InProcessRunner:
    """Serves each request in this process, when its response is wanted."""

    serve: Callable[[Request], Response]

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        return (self.serve(request_for(client)) for client in clients)
