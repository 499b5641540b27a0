"""The runner whose clients are real sites."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from fedgraph.console import log
from fedgraph.deploy.coordinator.dispatcher import Dispatcher, Exchange
from fedgraph.deploy.protocol import FAILURES, Plan
from fedgraph.errors import RunError
from fedgraph.federation.method import Method, Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.federation.runner import Request, Response
from fedgraph.federation.validation import fault_in
from fedgraph.training.client import Client
from fedgraph.version import __version__

_LABEL_SUFFIXES = {"train": "", "ask": "'s question", "calibrate": "'s calibration", "score": "'s scoring"}


class SitesRunner:
    """Asks all sites at once, and yields their responses in client order.

    A site's state never leaves it. The coordinator stores only its name, as `{"name": ...}`, and sends that
    back. So a site continues from the last state that was accepted, whatever it has computed since.

    Args:
        exchanges_file: Gets a line for each exchange, with its time and the sites that gave no valid answer.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        method: Method,
        clients: Sequence[Client],
        plan_for: Callable[[Client], Plan],
        quorum: int,
        exchanges_file: Path,
    ) -> None:
        self._dispatcher, self._method, self._plan_for = dispatcher, method, plan_for
        self._clients = {client.name: client for client in clients}
        self._quorum, self._exchanges_file = quorum, exchanges_file
        self._heard_from: set[str] = set()
        self._has_model: set[str] = set()
        self._first = True

    def exchange(self, clients: Sequence[int], request_for: Callable[[int], Request]) -> Iterator[Response]:
        yield from self._exchange(clients, request_for, self._quorum)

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

            for response in self._exchange([client.index for client in asked], question, quorum=0):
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

            self._exchange(behind, scoring, quorum=0)
        ready = [site for site in sites if site in self._has_model]
        exchange = Exchange("Finishing", ready, lambda site: self._message(site, "finish"), quorum=0)
        answers = self._dispatcher.gather(exchange).answers
        return [site for site, answer in answers.items() if failure_in(answer) is None]

    def _exchange(
        self, clients: Sequence[int], request_for: Callable[[int], Request], quorum: int
    ) -> list[Response]:
        names = list(self._clients)
        requests = {names[index]: request_for(index) for index in clients}
        if not requests:
            return []
        sample = next(iter(requests.values()))
        label = f"Round {sample.round_number}{_LABEL_SUFFIXES[sample.kind]}"
        responses: dict[str, Response] = {}
        faults: dict[str, str] = {}
        site_seconds = [0.0]

        def accept(site: str, answer: Payload | None) -> bool:
            response = None if answer is None else _response(requests[site].client, answer)
            if answer is None or response is None:
                faults[site] = failure_in(answer) or "its answer is incomplete"
                log.warning("%s: rejected the answer of '%s': %s.", label, site, faults[site])
                return False
            self._heard_from.add(site)
            site_seconds.append(answer["seconds"])
            # The round loop rejects and records a faulty reply. Here it is just left out of the quorum.
            responses[site] = response
            if fault := fault_in(response, sample.kind, self._method):
                faults[site] = fault
            elif sample.final:
                self._has_model.add(site)
            return fault is None

        def message_for(site: str) -> Payload:
            return self._message(site, sample.kind) | {"request": vars(requests[site])}

        # Sites need a moment to find a restarted coordinator, and the last scoring gives them their models.
        wait_for_all, self._first = self._first or (sample.final and quorum > 0), False
        eligible = [
            site
            for site, each in self._clients.items()
            if sample.kind not in ("train", "calibrate") or not each.unseen
        ]
        quorum = min(quorum, len(eligible))
        exchange = Exchange(
            label, list(requests), message_for, quorum, accept, wait_for_all, eligible=eligible
        )
        result = self._dispatcher.gather(exchange)
        silent = [site for site in requests if site not in result.answers]
        line: Payload = {"round": sample.round_number, "kind": sample.kind}
        line |= {"silent": silent, "rejected": faults}
        line |= {"seconds": round(result.seconds, 3), "site_seconds": round(max(site_seconds), 3)}
        with self._exchanges_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        if not result.has_quorum:
            causes = "".join(f"\n  {site}: {fault}" for site, fault in faults.items())
            raise RunError(
                f"{label} cannot have its quorum of {quorum} sites:{causes}\n"
                "Finished rounds are safe. Remove the cause or lower --quorum, then add --resume."
            )
        if silent and quorum:
            log.warning("%s: going on without %s.", label, ", ".join(f"'{site}'" for site in silent))
        return [responses[site] for site in requests if site in responses]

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
        failure_in(answer) is None
        and isinstance(record, dict)
        and all(isinstance(value, float) for value in (answer.get("seconds"), *record.values()))
        and isinstance(state, str | None)
    )
    if not complete or not isinstance(reply, dict) or not isinstance(record, dict):
        return None
    return Response(client, reply, record, None if state is None else {"name": state} if state else {})
