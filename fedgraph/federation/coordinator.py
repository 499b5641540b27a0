"""One round, on the server's side: sample, train, aggregate, score."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol

from fedgraph.config import FederationConfig
from fedgraph.console import log
from fedgraph.federation.calibration.pooling import calibration_request, pooled_fit
from fedgraph.federation.contributors import ContributorRule
from fedgraph.federation.method import Method, Reply, Round
from fedgraph.federation.metrics import ALL_SITES
from fedgraph.federation.payload import Payload, digest, size_in_bytes
from fedgraph.federation.record import round_record
from fedgraph.federation.runner import Kind, Request, Response, Runner
from fedgraph.federation.validation import fault_in
from fedgraph.training.client import Client
from fedgraph.training.seeding import random_stream
from fedgraph.training.weights import Weights

_CLIENTS_WITH_ATTENTION = 4


class ClientStates(Protocol):
    """Stores clients' states between requests."""

    def client_state(self, client: int) -> Payload: ...

    def keep(self, response: Response) -> None:
        """Store the response's state and model, where it has them."""


@dataclass(frozen=True)
class Outcome:
    """A finished round.

    Attributes:
        record: Its line of `metrics.jsonl`.
        scores: By client name: `loss`, `confusion`, and maybe `attention` and `predictions`.
            None if the round was not scored.
        model_digest: Only after the last round.
        calibration: The fields of the `Calibration` from all clients' sums. Only after the last round.
    """

    state: Payload
    record: dict[str, Any]
    scores: Payload | None
    model_digest: str | None
    calibration: Payload | None = None


@dataclass
class _Exchanges:
    """Runs the exchanges of one round, and records their bytes and rejected replies."""

    coordinator: "Coordinator"
    number: int
    states: ClientStates
    traffic: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)

    def run(
        self,
        kind: Kind,
        clients: Sequence[Client],
        message_for: Callable[[Client], Payload],
        calibration: Payload | None = None,
    ) -> Iterator[tuple[Client, Response]]:
        coordinator = self.coordinator
        final = kind == "score" and coordinator.is_last(self.number)
        tested = [client.index for client in clients if client.test_clips]
        with_attention = tested[:_CLIENTS_WITH_ATTENTION] if kind == "score" else []

        def request_for(index: int) -> Request:
            message = message_for(coordinator.clients[index])
            self._count(kind, index, "received", message)
            state = self.states.client_state(index)
            return Request(
                kind, self.number, index, message, state, final, index in with_attention, calibration
            )

        for response in coordinator.runner.exchange([client.index for client in clients], request_for):
            client = coordinator.clients[response.client]
            self._count(kind, client.index, "sent", response.reply)
            if fault := fault_in(response, kind, coordinator.method):
                log.warning("Round %d: rejected the reply of '%s': %s.", self.number, client.name, fault)
                self.rejected[client.name] = fault
                continue
            self.states.keep(response)
            yield client, response

    def ask(self, clients: Sequence[Client], message_for: Callable[[Client], Payload]) -> Iterator[Reply]:
        return (Reply(client, response.reply) for client, response in self.run("ask", clients, message_for))

    def _count(self, kind: Kind, index: int, direction: str, payload: Payload) -> None:
        by_client = self.traffic.setdefault(kind, {})
        counts = by_client.setdefault(self.coordinator.clients[index].name, {"received": 0, "sent": 0})
        counts[direction] += size_in_bytes(payload)


@dataclass(frozen=True)
class Coordinator:
    """Drives a method's server half through any runner.

    Attributes:
        on_progress: Called with the share of a round's training that each reply completes.
    """

    method: Method
    clients: Sequence[Client]
    runner: Runner
    federation: FederationConfig
    on_progress: Callable[[float], None] = lambda share: None
    contributors: ContributorRule = field(default_factory=ContributorRule)

    def is_last(self, number: int) -> bool:
        return number == self.method.task.train.rounds

    def run_round(self, number: int, state: Payload, states: ClientStates) -> Outcome:
        exchanges = _Exchanges(self, number, states)
        this_round = Round(number, self.clients, exchanges.ask, record={})
        present, dropped = self._sample_clients(number)
        state, trained = self._train(state, present, this_round, exchanges)
        scores = model_digest = calibration = None
        if number % self.federation.score_every == 0 or self.is_last(number):
            scores, model_digest, calibration = self._score(state, this_round, exchanges)
        record = round_record(
            number,
            self.method.task.train,
            [client.name for client in (*dropped, *present)],
            trained=trained,
            rejected=exchanges.rejected,
            server=this_round.record,
            scores=scores,
            traffic={} if self.method.pools_data else self._in_client_order(exchanges.traffic),
        )
        return Outcome(state, record, scores, model_digest, calibration)

    def _sample_clients(self, number: int) -> tuple[list[Client], list[Client]]:
        """The clients that train in this round, and those that were picked but drop out."""
        trainable = [client for client in self.clients if not client.unseen]
        rng = random_stream(self.method.task.seed, number, "attendance")
        count = max(1, round(self.federation.participation * len(trainable)))
        picked = [trainable[at] for at in sorted(rng.choice(len(trainable), count, replace=False))]
        drops = dict(zip(picked, rng.random(count) < self.federation.dropout, strict=True))
        return [c for c in picked if not drops[c]], [c for c in picked if drops[c]]

    def _train(
        self, state: Payload, present: list[Client], this_round: Round, exchanges: _Exchanges
    ) -> tuple[Payload, dict[str, Payload]]:
        trained: dict[str, Payload] = {}
        clips = sum(client.train_clips for client in present)

        def arriving() -> Iterator[Reply]:
            for client, response in exchanges.run("train", present, lambda c: self.method.message(state, c)):
                trained[client.name] = response.record
                self.on_progress(client.train_clips / clips)
                yield Reply(client, response.reply)

        if not self.contributors.allows(this_round.number, len(present)):
            return state, trained
        replies = arriving()
        first = next(replies, None)
        if first is None:
            log.warning("Round %d: no client replied, so nothing changes.", this_round.number)
            return state, trained
        return self.contributors.aggregate(self.method, state, chain([first], replies), this_round), trained

    def _score(
        self, state: Payload, this_round: Round, exchanges: _Exchanges
    ) -> tuple[Payload, str | None, Payload | None]:
        last = self.is_last(this_round.number)
        # In the last round, clients with no test clips take part too, so that their final model is stored.
        scored = [client for client in self.clients if client.test_clips or last]
        scores: Payload = {}
        digests = [digest(state)] if last else []
        message_for = self.method.scoring_messages(state, this_round)
        pooled = calibration = None
        if last and self.federation.calibrate:
            general = self.method.general_model(state)
            pooled = self._calibrate(general, message_for, exchanges)
            calibration = calibration_request(pooled, general)
        for client, response in exchanges.run("score", scored, message_for, calibration):
            digests.append(str(response.reply.get("state_digest")))
            if "confusion" in response.reply:
                name = ALL_SITES if response.summed else client.name
                scores[name] = response.reply | {"predictions": response.predictions}
        return scores, hashlib.sha256("".join(digests).encode()).hexdigest() if last else None, pooled

    def _calibrate(
        self, general: Weights | None, scoring_message: Callable[[Client], Payload], exchanges: _Exchanges
    ) -> Payload | None:
        """Fit the general model to all clients' sums. Without one, each client measures its own model."""
        # A method under a privacy setting shares no plain tensor, and must not send these exact sums either.
        if not self.method.shared:
            return None

        def message_for(client: Client) -> Payload:
            return {"scoring": scoring_message(client)} if general is None else {"general": general}

        trained = [client for client in self.clients if not client.unseen]
        return pooled_fit(response.reply for _, response in exchanges.run("calibrate", trained, message_for))

    def _in_client_order(self, traffic: Payload) -> Payload:
        """Runners make requests in any order, and the record must not show it."""
        return {
            kind: {client.name: counts[client.name] for client in self.clients if client.name in counts}
            for kind, counts in traffic.items()
        }
