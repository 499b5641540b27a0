"""The runner whose clients are real sites."""

import json
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.deploy.coordinator.dispatcher import Dispatcher, Exchange
from fedgraph.deploy.protocol import FAILURES, Plan
from fedgraph.errors import RunError
from fedgraph.federation.method import Method, Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.federation.runner import Kind, Request, Response
from fedgraph.federation.validation import fault_in
from fedgraph.training.client import Client
from fedgraph.version import __version__

_LABEL_SUFFIXES = {"train": "", "ask": "'s question", "calibrate": "'s calibration", "score": "'s scoring"}
_EXCHANGES_FILE = "exchanges.jsonl"


@dataclass(frozen=True)
class Step:
    """What an exchange is for.

    Attributes:
        part: For a message of secure aggregation's own, its kind.
    """

    kind: Kind
    round_number: int
    final: bool
    part: str | None = None

    @classmethod
    def of(cls, requests: dict[str, Request]) -> Self:
        request = next(iter(requests.values()))
        return cls(request.kind, request.round_number, request.final)

    def __str__(self) -> str:
        part = f" ({self.part})" if self.part else ""
        return f"Round {self.round_number}{_LABEL_SUFFIXES[self.kind]}{part}"


class SitesRunner:
    """Asks all sites at once, and yields their responses in client order.

    A site's state never leaves it. The coordinator stores only its name, as `{"name": ...}`, and sends that
    back. So a site continues from the last state that was accepted, whatever it has computed since.

    Args:
        folder: The run's. Its `exchanges.jsonl` gets each exchange's time, and the sites that failed it.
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
        self._dispatcher, self._method, self._plan_for = dispatcher, method, plan_for
        self._clients = {client.name: client for client in clients}
        self._trainers = [client.name for client in clients if not client.unseen]
        self._config, self._quorum, self._exchanges_file = config, quorum, folder / _EXCHANGES_FILE
        self._heard_from: set[str] = set()
        self._has_model: set[str] = set()
        self._first = True

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        if requests := self._requests(clients, request_for):
            yield from self._exchange(requests, self._quorum_for(Step.of(requests)))

    def add(self, client: Client, quorum: int) -> None:
        """Take in a site that joins the run late."""
        self._clients[client.name], self._quorum = client, quorum
        self._trainers += [] if client.unseen else [client.name]

    def finish(
        self,
        sites: Sequence[str],
        state: Payload,
        state_of: Callable[[int], Payload],
        calibration: Payload | None,
    ) -> list[str]:
        """Tell `sites` that the run is over, and return those that confirmed it.

        A site gets its model from the last scoring, so one that missed it is scored first.

        Args:
            calibration: That scoring's `Request.calibration`.
        """
        clients, last = list(self._clients.values()), self._method.task.train.rounds

        def ask(asked: Sequence[Client], message_for: Callable[[Client], Payload]) -> Iterator[Reply]:
            def question(at: int) -> Request:
                return Request("ask", last, at, message_for(clients[at]), state_of(at))

            for response in self._exchange(
                self._requests([each.index for each in asked], question), quorum=0
            ):
                if fault_in(response, "ask", self._method) is None:
                    yield Reply(clients[response.client], response.reply)

        if behind := [self._clients[site].index for site in sites if site not in self._has_model]:
            message_for = self._method.scoring_messages(state, Round(last, clients, ask, record={}))

            def scoring(at: int) -> Request:
                return Request(
                    "score",
                    last,
                    at,
                    message_for(clients[at]),
                    state_of(at),
                    final=True,
                    calibration=calibration,
                )

            self._exchange(self._requests(behind, scoring), quorum=0)
        ready = [site for site in sites if site in self._has_model]
        exchange = Exchange("Finishing", ready, lambda site: self._message(site, "finish"), quorum=0)
        answers = self._dispatcher.gather(exchange).answers
        return [site for site, answer in answers.items() if failure_in(answer) is None]

    def _requests(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> dict[str, Request]:
        names = list(self._clients)
        return {names[index]: request_for(index) for index in clients}

    def _quorum_for(self, step: Step) -> int:
        """A round waits for its least number of contributors, since it changes nothing with fewer."""
        least = self._config.privacy.min_contributors or 0
        return max(self._quorum, least) if step.kind == "train" else self._quorum

    def _exchange(
        self,
        requests: dict[str, Request],
        quorum: int,
        more_for: Callable[[str], Payload] = lambda site: {},
        take: Callable[[str, Payload], str | None] = lambda site, answer: None,
    ) -> list[Response]:
        """
        Args:
            more_for: Further keys of a site's message.
            take: Called with each answer whose reply is valid. It may still give a reason to reject it.
        """
        if not requests:
            return []
        step, responses = Step.of(requests), {}

        def fault_of(site: str, answer: Payload) -> str | None:
            if (response := _response(requests[site].client, answer)) is None:
                return "its answer is incomplete"
            if fault := fault_in(response, step.kind, self._method):
                # The round loop rejects and records a faulty reply, unless it is only part of a sum.
                if not self._config.privacy.secure_aggregation:
                    responses[site] = response
            elif not (fault := take(site, answer)):
                responses[site] = response
                self._has_model |= {site} if step.final else set()
            return fault

        def content_for(site: str) -> Payload:
            return {"request": vars(requests[site])} | more_for(site)

        # The last scoring gives the sites their models.
        wait_for_all = step.final and quorum > 0
        self._gather(step, list(requests), content_for, fault_of, quorum, wait_for_all, reported=responses)
        return [responses[site] for site in requests if site in responses]

    def _gather(
        self,
        step: Step,
        sites: Sequence[str],
        content_for: Callable[[str], Payload],
        fault_of: Callable[[str, Payload], str | None],
        quorum: int,
        wait_for_all: bool = False,
        reported: Container[str] = (),
    ) -> dict[str, Payload]:
        """The valid answers of one exchange.

        Args:
            reported: The sites whose faults the caller logs itself.
        """
        valid: dict[str, Payload] = {}
        faults: dict[str, str] = {}
        site_seconds = [0.0]

        def accept(site: str, answer: Payload | None) -> bool:
            fault = failure_in(answer)
            if answer is not None and fault is None:
                self._on_answer(site, answer)
                site_seconds.append(answer["seconds"] if isinstance(answer.get("seconds"), float) else 0.0)
                if (fault := fault_of(site, answer)) is None:
                    valid[site] = answer
                    return True
            faults[site] = str(fault)
            if site not in reported:
                log.warning("%s: rejected the answer of '%s': %s.", step, site, fault)
            # Such a site will never train again, and the run must still reach its end.
            return fault == FAILURES["budget"]

        def message_for(site: str) -> Payload:
            return self._message(site, step.part or step.kind) | content_for(site)

        # Sites need a moment to find a restarted coordinator.
        wait_for_all, self._first = self._first or wait_for_all, False
        for_trainers = step.kind in ("train", "calibrate") and step.part in (None, "keys")
        eligible = self._trainers if for_trainers else list(self._clients)
        quorum = min(quorum, len(eligible))
        exchange = Exchange(str(step), sites, message_for, quorum, accept, wait_for_all, eligible=eligible)
        result = self._dispatcher.gather(exchange)
        silent = [site for site in sites if site not in result.answers]
        line: Payload = {"round": step.round_number, "kind": step.part or step.kind}
        line |= {"silent": silent, "rejected": faults}
        line |= {"seconds": round(result.seconds, 3), "site_seconds": round(max(site_seconds), 3)}
        with self._exchanges_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        if not result.has_quorum:
            causes = "".join(f"\n  {site}: {fault}" for site, fault in faults.items())
            lower = (
                " or lower --quorum" if quorum == self._quorum and not self._config.privacy.enabled else ""
            )
            raise RunError(
                f"{step} cannot have its quorum of {quorum} sites:{causes}\n"
                f"Finished rounds are safe. Remove the cause{lower}, then add --resume."
            )
        if silent and quorum:
            log.warning("%s: going on without %s.", step, ", ".join(f"'{site}'" for site in silent))
        return valid

    def _on_answer(self, site: str, answer: Payload) -> None:
        self._heard_from.add(site)

    def _message(self, site: str, kind: str) -> Payload:
        pretrained = None if site in self._heard_from else self._method.task.pretrained
        return {"kind": kind, "plan": asdict(self._plan_for(self._clients[site])), "pretrained": pretrained}


def failure_in(answer: Payload | None) -> str | None:
    """Why an answer of any kind cannot be used, or None."""
    if answer is None:
        return "its answer is unreadable"
    if answer["version"] != __version__:
        return f"it runs fedgraph {answer['version']}, and the coordinator {__version__}"
    return FAILURES.get(str(answer["failure"]), FAILURES["error"]) if "failure" in answer else None


def _response(client: int, answer: Payload) -> Response | None:
    reply, record, state = answer.get("reply"), answer.get("record"), answer.get("state")
    complete = (
        isinstance(record, dict)
        and all(isinstance(value, float) for value in (answer.get("seconds"), *record.values()))
        and isinstance(state, str | None)
    )
    if not complete or not isinstance(reply, dict) or not isinstance(record, dict):
        return None
    return Response(client, reply, record, None if state is None else {"name": state} if state else {})
