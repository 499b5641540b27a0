"""The runner of real sites under secure aggregation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.deploy.coordinator.dispatcher import Dispatcher
from fedgraph.deploy.coordinator.runner import SitesRunner, Step
from fedgraph.deploy.coordinator.stored_sums import StoredSum, StoredSums
from fedgraph.deploy.protocol import Plan
from fedgraph.deploy.secure_sums import group_of, scores_from_sum, scores_length, task_of, topic_of
from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.method import Method
from fedgraph.federation.payload import Payload, encode
from fedgraph.federation.runner import Request, Response
from fedgraph.privacy.secure_aggregation.aggregator import MaskedSum, checked_offer
from fedgraph.privacy.secure_aggregation.messages import Offer
from fedgraph.privacy.wrapper import VECTOR, is_vector
from fedgraph.training.client import Client

_SUMS_FOLDER = "sums"


class SecureSitesRunner(SitesRunner):
    """Yields responses of which the first holds the sum of all, and the others nothing.

    A sum takes two exchanges, the masked request and `reveal`. `keys` comes first if a site's offer did not
    arrive with an earlier answer, and `confirm` comes between if a site dropped out.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        config: RunConfig,
        method: Method,
        clients: Sequence[Client],
        plan_for: Callable[[Client], Plan],
        quorum: int,
        folder: Path,
    ) -> None:
        super().__init__(dispatcher, config, method, clients, plan_for, quorum, folder)
        self._group = group_of(plan_for(clients[0]))
        self._stored = StoredSums(folder / _SUMS_FOLDER, self._group)
        self._classes = method.task.template.classifier.out_features
        tested = [client.name for client in clients if client.test_clips]
        if config.privacy.differential:
            tested = []
        elif len(tested) < self._group.least:
            log.warning(
                "Only %d sites have test clips, and a secure sum needs %d. Scores stay at the sites.",
                *(len(tested), self._group.least),
            )
            tested = []
        self._contributors = {"train": self._trainers, "score": tested}
        #: By topic, the offers that no sum has used, and the sites that are to make one.
        self._offers: dict[str, dict[str, Offer]] = defaultdict(dict)
        self._wanted: dict[str, list[str]] = {}

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        if not (requests := self._requests(clients, request_for)):
            return
        if (step := Step.of(requests)).kind not in self._contributors:
            return  # Sites would send nothing, so each calibrates its own model.
        topic = topic_of(step.kind, step.round_number)
        self._plan_offers(step)
        asked = sha256(encode({site: [each.message, each.state] for site, each in requests.items()}))
        stored = self._stored.get(topic)
        if stored is None:
            masked = self._open_sum(step, topic, requests)
            responses = self._masked_responses(step, requests, masked)
            if masked is None or not self._may_unmask(step, masked, responses):
                yield from () if step.kind == "train" else responses
                return
            self._stored.put(stored := StoredSum(masked, responses, asked))
        elif stored.asked != asked:
            log.warning("%s: the sites unmask no second sum, and the first was for another model.", step)
            yield from () if step.kind == "train" else self._exchange(requests, self._quorum_for(step))
            return
        elif step.final:
            self._has_model.update(list(self._clients)[response.client] for response in stored.responses)
        yield from self._with_sum(step, stored.responses, self._unmask(step, stored.masked))

    def _plan_offers(self, step: Step) -> None:
        """Ask, in this step's messages, for the offers of the sums that come next."""
        number, last = step.round_number, self._config.train.rounds
        scored = step.kind == "train" and (
            number % self._config.federation.score_every == 0 or number == last
        )
        coming = [("score", number)] * scored + [("train", number + 1)] * (number < last)
        self._wanted = {topic_of(*each): self._contributors[each[0]] for each in coming}
        kept = {topic_of(step.kind, number), *self._wanted}
        for topic in self._offers.keys() - kept:
            del self._offers[topic]

    def _open_sum(self, step: Step, topic: str, requests: dict[str, Request]) -> MaskedSum | None:
        """The sum over the sites that have made an offer, if those are enough."""
        sites = [site for site in self._contributors[step.kind] if site in requests]
        if missing := [site for site in sites if site not in self._offers[topic]]:
            self._wanted[topic] = missing
            self._gather(
                replace(step, part="keys"),
                missing,
                lambda site: {},
                lambda site, answer: None if site in self._offers[topic] else "its offer of a key is invalid",
                quorum=self._quorum_for(step) if step.kind == "train" else 0,
                wait_for_all=step.final,
            )
            del self._wanted[topic]
        offers = {site: offer for site, offer in self._offers.pop(topic, {}).items() if site in sites}
        if not sites or not self._are_enough(step, list(offers), list(offers)):
            return None
        tasks = {task_of(self._plan_for(self._clients[site]), requests[site]) for site in offers}
        if len(tasks) > 1:
            raise InputError(
                f"{self._config.method['name']} sends the sites different messages, and they accept a secure "
                "sum only if all got the same. Choose another method, or drop privacy.secure_aggregation."
            )
        return MaskedSum(self._group, topic, tasks.pop(), offers)

    def _masked_responses(
        self, step: Step, requests: dict[str, Request], masked: MaskedSum | None
    ) -> list[Response]:
        """Add the sites' vectors to `masked`, and return the rest of their responses."""
        roster = masked.offers if masked else {}
        if step.kind == "train":
            requests = {site: request for site, request in requests.items() if site in roster}

        def add(site: str, answer: Payload) -> str | None:
            vector = answer["reply"].pop(VECTOR, None)
            if vector is None:
                return None
            if step.kind == "score" and not is_vector(vector, scores_length(self._classes)):
                return "its scores do not fit the classes"
            added = masked and masked.add(site, vector.numpy(), answer.get("receipt", ""))
            return None if added else "its vector is not signed for this sum"

        def roster_for(site: str) -> Payload:
            return {"roster": asdict(masked.roster)} if masked and site in roster else {}

        return self._exchange(requests, self._quorum_for(step), roster_for, add)

    def _may_unmask(self, step: Step, masked: MaskedSum, responses: list[Response]) -> bool:
        names = list(self._clients)
        return self._are_enough(step, list(masked.receipts), [names[each.client] for each in responses])

    def _are_enough(self, step: Step, in_sum: list[str], present: list[str]) -> bool:
        if step.kind == "score" and (absent := [s for s in self._contributors["score"] if s not in present]):
            names = ", ".join(f"'{site}'" for site in absent)
            log.warning(
                "%s is not unmasked: beside other rounds' it would show the scores of %s.", step, names
            )
            return False
        if len(in_sum) < self._group.least:
            log.warning(
                "%s: only %d of the %d sites that a secure sum needs.", step, len(in_sum), self._group.least
            )
        return len(in_sum) >= self._group.least

    def _unmask(self, step: Step, masked: MaskedSum) -> torch.Tensor:
        tally, sites = {"tally": asdict(masked.tally)}, self._group.holders
        confirmations = {}
        if masked.tally.dropped:
            answers = self._gather(
                replace(step, part="confirm"),
                sites,
                lambda site: tally,
                lambda site, answer: (
                    None
                    if masked.is_confirmation(site, answer.get("confirmation", ""))
                    else "it is not signed"
                ),
                self._group.threshold,
            )
            confirmations = {site: answer["confirmation"] for site, answer in answers.items()}
        answers = self._gather(
            replace(step, part="reveal"),
            sites,
            lambda site: tally | {"sealed": masked.sealed_for(site), "confirmations": confirmations},
            lambda site, answer: (
                None if masked.are_shares(site, answer.get("shares")) else "its shares are wrong"
            ),
            self._group.threshold,
        )
        return torch.from_numpy(masked.unmask({site: answer["shares"] for site, answer in answers.items()}))

    def _with_sum(self, step: Step, responses: list[Response], total: torch.Tensor) -> Iterator[Response]:
        first, *others = responses
        if step.kind == "score":
            yield replace(first, reply=first.reply | scores_from_sum(total, self._classes), summed=True)
            yield from others
            return
        yield replace(first, reply=first.reply | {VECTOR: total})
        zeros = torch.zeros_like(total)
        yield from (replace(response, reply=response.reply | {VECTOR: zeros}) for response in others)

    def _message(self, site: str, kind: str) -> Payload:
        topics = [t for t, sites in self._wanted.items() if site in sites and site not in self._offers[t]]
        return super()._message(site, kind) | {"offers": topics}

    def _on_answer(self, site: str, answer: Payload) -> None:
        super()._on_answer(site, answer)
        offers = answer.get("offers")
        for topic in self._wanted if isinstance(offers, dict) else ():
            if offer := checked_offer(self._group, site, topic, answer["offers"].get(topic)):
                self._offers[topic][site] = offer
