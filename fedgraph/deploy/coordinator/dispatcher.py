"""Sends messages to sites, and waits for their answers according to the deadline and the quorum."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from fedgraph.console import log
from fedgraph.deploy.protocol import decode_message, encode_message
from fedgraph.federation.payload import Payload

_POLL_SECONDS = 0.05
_REMINDER_SECONDS = 60


class Network(Protocol):
    """Carries messages. A site answers them in the order in which they were sent."""

    def send(self, site: str, message: bytes) -> str:
        """Return the id under which `poll` will give the answer."""

    def poll(self) -> tuple[set[str], dict[str, bytes | None]]:
        """The sites that are connected, and new answers by message id. None is an answer that was lost."""


class Clock(Protocol):
    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class Exchange:
    """One message to each of some sites, and the rule for when to stop waiting.

    Attributes:
        label: Its name in the log.
        accept: Called once with each answer. Returns whether it counts towards the quorum.
        wait_for_all: Whether to wait also for sites that are offline, or busy with an earlier message.
        deadline_from_quorum: Whether the deadline starts only once the quorum has answered.
        eligible: The sites that can make up the quorum; by default, all. Those that are not among `sites`
            count while they are connected.
    """

    label: str
    sites: Sequence[str]
    message_for: Callable[[str], Payload]
    quorum: int
    accept: Callable[[str, Payload | None], bool] = lambda site, answer: True
    wait_for_all: bool = False
    deadline_from_quorum: bool = False
    eligible: Collection[str] | None = None


@dataclass
class ExchangeResult:
    """The answers by site, with None for one that is unreadable, and whether they make the quorum."""

    answers: dict[str, Payload | None] = field(default_factory=dict)
    has_quorum: bool = True
    seconds: float = 0.0


class Dispatcher:
    """Sends a site one message at a time, so a slow site skips rounds and never falls further behind.

    Attributes:
        members: The sites of the run.
    """

    def __init__(
        self, network: Network, members: Collection[str], deadline: float, clock: Clock = time
    ) -> None:
        self.members = set(members)
        self._network, self._deadline, self._clock = network, deadline, clock
        self._unanswered: dict[str, list[str]] = defaultdict(list)
        self._last_sent: dict[str, float] = {}
        self._online: set[str] = set()
        self._turned_away: set[str] = set()

    @property
    def newcomers(self) -> set[str]:
        """The sites that are connected and idle, and ask to be let into the run."""
        return {
            site for site in self._online - self.members - self._turned_away if not self._unanswered[site]
        }

    def turn_away(self, site: str, reason: str | None = None) -> None:
        """Pass over a newcomer until it connects again, and tell it the reason."""
        self._turned_away.add(site)
        if reason is not None:
            self._send(site, encode_message({"kind": "refuse", "reason": reason}))

    def gather(self, exchange: Exchange) -> ExchangeResult:
        """Wait for all answers, or after the deadline only for the quorum. Stop if it is out of reach."""
        result = ExchangeResult()
        started = timed_from = reminded = self._clock.monotonic()
        not_asked = set(exchange.eligible or self.members).difference(exchange.sites)
        messages: dict[str, bytes] = {}
        awaited: dict[str, str] = {}
        counted = 0
        while True:
            online, arrived = self._network.poll()
            for message_id, content in self._match_answers(arrived):
                if (site := awaited.pop(message_id, None)) is None:
                    continue
                if content is None:
                    log.warning(
                        "%s: lost the connection to '%s'. It is asked again once it is back.",
                        exchange.label,
                        site,
                    )
                    continue
                result.answers[site] = decode_message(content)
                counted += exchange.accept(site, result.answers[site])
            missing = [site for site in exchange.sites if site not in result.answers]
            for site in missing:
                if site in online and not self._unanswered[site]:
                    messages[site] = messages.get(site) or encode_message(exchange.message_for(site))
                    awaited[self._send(site, messages[site])] = site
            self._online = online
            self._turned_away &= online
            self._ping_silent(online)

            now = self._clock.monotonic()
            result.seconds = now - started
            result.has_quorum = counted + len(missing) + len(not_asked) >= exchange.quorum
            if not missing or not result.has_quorum:
                return result
            if counted + len(not_asked & online) >= exchange.quorum:
                if now - timed_from >= self._deadline or not (exchange.wait_for_all or awaited):
                    return result
            elif exchange.deadline_from_quorum:
                timed_from = now
            if now - reminded >= _REMINDER_SECONDS:
                reminded = now
                states = (
                    f"'{site}' ({'working' if site in online else 'not connected'})" for site in missing
                )
                log.info("%s: waiting for %s.", exchange.label, ", ".join(states))
            self._clock.sleep(_POLL_SECONDS)

    def _send(self, site: str, message: bytes) -> str:
        message_id = self._network.send(site, message)
        self._unanswered[site].append(message_id)
        self._last_sent[site] = self._clock.monotonic()
        return message_id

    def _match_answers(self, arrived: dict[str, bytes | None]) -> Iterator[tuple[str, bytes | None]]:
        """An answer also shows that the site's earlier messages, if still unanswered, were lost."""
        for message_ids in self._unanswered.values():
            while any(message_id in arrived for message_id in message_ids):
                message_id = message_ids.pop(0)
                yield message_id, arrived.get(message_id)

    def _ping_silent(self, online: set[str]) -> None:
        """If a message or its answer was lost unnoticed, the site would seem busy for ever."""
        for site in online:
            if self._unanswered[site]:
                silence = self._clock.monotonic() - self._last_sent[site]
                if silence > max(self._deadline, _REMINDER_SECONDS):
                    self._send(site, encode_message({"kind": "ping"}))
