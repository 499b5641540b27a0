"""Who is asked, and for how long they are waited for: the deadline and the quorum."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from fedgraph.console import log
from fedgraph.deploy.protocol import seal, unseal
from fedgraph.federation.payload import Payload

_POLL_SECONDS = 0.2
_REMINDER_SECONDS = 60


class Network(Protocol):
    """Carries letters. A site answers its own in the order in which they were sent."""

    def send(self, site: str, letter: bytes) -> str:
        """Return a ticket for the answer."""

    def poll(self) -> tuple[set[str], dict[str, bytes | None]]:
        """The sites that are connected, and new answers by ticket. None is an answer that will never come."""


class Clock(Protocol):
    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class Call:
    """A letter for each of some sites.

    Attributes:
        label: What messages call it.
        counts: Whether an answer counts towards the quorum. It sees each answer once.
        patient: Whether sites that are away, or busy with an earlier letter, are waited for too.
        opening: Whether the deadline runs only from when the quorum is there.
        eligible: The sites that can make up the quorum; by default, all. One not asked counts if connected.
    """

    label: str
    sites: Sequence[str]
    letter_for: Callable[[str], Payload]
    quorum: int
    counts: Callable[[str, Payload | None], bool] = lambda site, answer: True
    patient: bool = False
    opening: bool = False
    eligible: Collection[str] | None = None


@dataclass
class Gathered:
    """The answers by site, with None for one that is unreadable, and whether they make the quorum."""

    answers: dict[str, Payload | None] = field(default_factory=dict)
    quorate: bool = True
    seconds: float = 0.0


class Switchboard:
    """Gives a site one letter at a time, so a slow one skips rounds and never falls further behind.

    Attributes:
        members: The sites of the run. Any other that connects is told that it came too late.
    """

    def __init__(
        self, network: Network, members: Collection[str], deadline: float, clock: Clock = time
    ) -> None:
        self.members = set(members)
        self._network, self._deadline, self._clock = network, deadline, clock
        self._unanswered: dict[str, list[str]] = defaultdict(list)
        self._last_sent: dict[str, float] = {}
        self._turned_away: set[str] = set()

    def gather(self, call: Call) -> Gathered:
        """Wait for every site, or past the deadline for the quorum, unless that can no longer be had."""
        result = Gathered()
        started = timed_from = reminded = self._clock.monotonic()
        bystanders = set(call.eligible or self.members).difference(call.sites)
        letters: dict[str, bytes] = {}
        working: dict[str, str] = {}
        counted = 0
        while True:
            online, arrived = self._network.poll()
            for ticket, content in self._settle(arrived):
                if (site := working.pop(ticket, None)) is None:
                    continue
                if content is None:
                    log.warning(
                        "%s: lost touch with '%s'. It is asked again once it is back.", call.label, site
                    )
                    continue
                result.answers[site] = unseal(content)
                counted += call.counts(site, result.answers[site])
            missing = [site for site in call.sites if site not in result.answers]
            for site in missing:
                if site in online and not self._unanswered[site]:
                    letters[site] = letters.get(site) or seal(call.letter_for(site))
                    working[self._send(site, letters[site])] = site
            self._look_after(online)

            now = self._clock.monotonic()
            result.seconds = now - started
            result.quorate = counted + len(missing) + len(bystanders) >= call.quorum
            if not missing or not result.quorate:
                return result
            if counted + len(bystanders & online) >= call.quorum:
                if now - timed_from >= self._deadline or not (call.patient or working):
                    return result
            elif call.opening:
                timed_from = now
            if now - reminded >= _REMINDER_SECONDS:
                reminded = now
                states = (
                    f"'{site}' ({'working' if site in online else 'not connected'})" for site in missing
                )
                log.info("%s: waiting for %s.", call.label, ", ".join(states))
            self._clock.sleep(_POLL_SECONDS)

    def _send(self, site: str, letter: bytes) -> str:
        ticket = self._network.send(site, letter)
        self._unanswered[site].append(ticket)
        self._last_sent[site] = self._clock.monotonic()
        return ticket

    def _settle(self, arrived: dict[str, bytes | None]) -> Iterator[tuple[str, bytes | None]]:
        """An answer also shows that the site's earlier letters, if still unanswered, were lost."""
        for tickets in self._unanswered.values():
            while any(ticket in arrived for ticket in tickets):
                ticket = tickets.pop(0)
                yield ticket, arrived.get(ticket)

    def _look_after(self, online: set[str]) -> None:
        self._turned_away &= online
        for site in online:
            if self._unanswered[site]:
                # Nothing reports a transfer that broke off, and the site would seem busy for ever.
                if self._clock.monotonic() - self._last_sent[site] > max(self._deadline, _REMINDER_SECONDS):
                    self._send(site, seal({"kind": "ping"}))
            elif site not in self.members and site not in self._turned_away:
                self._turned_away.add(site)
                log.warning("'%s' connected, but the run began without it.", site)
                reason = "The run began without this site, and its sites are fixed. Join the next run."
                self._send(site, seal({"kind": "refuse", "reason": reason}))
