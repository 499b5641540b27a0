"""Counts the clients behind each model of a round, since a model that few made discloses their updates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fedgraph.config.privacy import SAFE_CONTRIBUTORS
from fedgraph.console import log
from fedgraph.federation.method import Method, Reply, Round
from fedgraph.federation.payload import Payload


@dataclass
class ContributorRule:
    """With a `minimum`, no model is made from fewer clients. Without, the first such model is named.

    A method that makes a model for each cluster says who is in which under `membership` in `Round.record`.
    """

    minimum: int | None = None
    _warned: bool = False

    def allows(self, round_number: int, clients: int) -> bool:
        if self.minimum is None or clients >= self.minimum:
            return True
        log.warning(
            "Round %d: only %d of the %d clients that privacy.min_contributors needs, so nothing changes.",
            *(round_number, clients, self.minimum),
        )
        return False

    def aggregate(
        self, method: Method, state: Payload, replies: Iterator[Reply], this_round: Round
    ) -> Payload:
        """`method.aggregate` under this rule. Every reply is drawn, since that is when its client trains."""
        if self.minimum is not None and method.needs_each_reply:
            return self._without_small_clusters(method, state, list(replies), this_round)
        names: list[str] = []

        def counted() -> Iterator[Reply]:
            for reply in replies:
                names.append(reply.client.name)
                yield reply

        arriving, trial = counted(), replace(this_round, record={})
        next_state = method.aggregate(state, arriving, trial)
        for _ in arriving:
            pass
        if not self.allows(this_round.number, len(names)):
            return state
        this_round.record.update(trial.record)
        if self.minimum is None and method.shared and len(this_round.clients) > 1 and not method.pools_data:
            self._warn_once(this_round.number, min(_groups(names, trial), key=len))
        return next_state

    def _without_small_clusters(
        self, method: Method, state: Payload, replies: list[Reply], this_round: Round
    ) -> Payload:
        """The clusters are known only after aggregating, so that is repeated without the small ones."""
        while self.allows(this_round.number, len(replies)):
            trial = replace(this_round, record={})
            next_state = method.aggregate(state, iter(replies), trial)
            groups = _groups([reply.client.name for reply in replies], trial)
            left_out = [name for group in groups if len(group) < (self.minimum or 1) for name in group]
            if not left_out:
                this_round.record.update(trial.record)
                return next_state
            log.warning(
                "Round %d: the updates of %s are left out: their cluster is below privacy.min_contributors.",
                *(this_round.number, _listed(left_out)),
            )
            this_round.record.setdefault("left_out", []).extend(left_out)
            replies = [reply for reply in replies if reply.client.name not in left_out]
        return state

    def _warn_once(self, round_number: int, smallest: Sequence[str]) -> None:
        if self._warned or len(smallest) >= SAFE_CONTRIBUTORS:
            return
        self._warned = True
        risk = (
            "Whoever receives it has that client's own model"
            if len(smallest) == 1
            else "Each of the two can work out the other's update"
        )
        log.warning(
            "Round %d: a model was made from the updates of %s alone. %s. "
            "--set privacy.min_contributors=%d rules this out.",
            *(round_number, _listed(smallest), risk, SAFE_CONTRIBUTORS),
        )


def _groups(names: list[str], aggregated: Round) -> list[list[str]]:
    """All the clients that replied, and those of each cluster."""
    membership, clusters = aggregated.record.get("membership", {}), defaultdict(list)
    for name in names:
        if name in membership:
            clusters[membership[name]].append(name)
    return [names, *clusters.values()]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(f"'{name}'" for name in names)
