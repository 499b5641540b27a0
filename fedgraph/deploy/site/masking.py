"""A site's part in a run's secure sums: masks its replies, and answers the protocol's own messages."""

from dataclasses import asdict

import torch

from fedgraph.console import log
from fedgraph.deploy.protocol import Plan
from fedgraph.deploy.provisioning.credentials import read_private_key
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.secure_sums import FIXED_SERIES, group_of, scores_as_vector, task_of, topic_of
from fedgraph.errors import InputError
from fedgraph.federation.payload import Payload
from fedgraph.federation.runner import Request
from fedgraph.privacy.secure_aggregation.messages import ProtocolError, Roster, Tally
from fedgraph.privacy.secure_aggregation.participant import Participant, introduce
from fedgraph.privacy.secure_aggregation.primitives import fingerprint
from fedgraph.privacy.wrapper import VECTOR
from fedgraph.training.client import Client


def introduction(folder: SiteFolder, run: str) -> Payload:
    """This site's `Member`, for its profile."""
    return asdict(introduce(folder.settings.name, read_private_key(folder.private_key), run, folder.privacy))


class Masking:
    def __init__(self, folder: SiteFolder, plan: Plan) -> None:
        self._plan, group = plan, group_of(plan)
        key = read_private_key(folder.private_key)
        try:
            self._participant = Participant(folder.settings.name, key, group, folder.privacy, FIXED_SERIES)
        except ProtocolError as error:
            raise InputError(
                f"This site cannot take part in the run's secure sums: {error}. Join with the site.key that "
                "the run began with, or ask the coordinator for a new run."
            ) from None
        keys = "".join(f"\n  {fingerprint(each.identity)} {site}" for site, each in group.members.items())
        log.info("A secure sum needs %d of these sites. Compare their keys with them:%s", group.least, keys)

    def step(self, message: Payload) -> Payload:
        """The answer to `keys`, `confirm` or `reveal`."""
        if message["kind"] == "keys":
            return {}
        tally = Tally(**message["tally"])
        if message["kind"] == "confirm":
            return {"confirmation": self._participant.confirm(tally)}
        return {"shares": self._participant.reveal(tally, message["sealed"], message["confirmations"])}

    def offers(self, message: Payload) -> Payload:
        """Offers for the coming sums travel with any answer, which saves each sum an exchange."""
        offers = {topic: asdict(self._participant.offer(topic)) for topic in message.get("offers", ())}
        return {"offers": offers} if offers else {}

    def roster_for(self, request: Request, message: Payload) -> Roster | None:
        """The checked roster. Without one, a site sends no scores and does not train."""
        if request.kind == "train" and Client(**self._plan.client).unseen:
            # Its vector would be zeros, and a sum of those and one other site's is that site's update.
            raise ProtocolError("it was asked to train, though it has no training clips in this run")
        if message.get("roster") is None:
            if request.kind == "train":
                raise ProtocolError("it was asked to train outside a secure sum")
            return None
        roster = Roster(**message["roster"])
        if roster.topic != topic_of(request.kind, request.round_number):
            raise ProtocolError(f"the sum {roster.topic} is not that of the request")
        self._participant.check(roster)
        return roster

    def masked(self, request: Request, roster: Roster | None, answer: Payload) -> Payload:
        """`answer` with a masked vector in place of its update or its scores."""
        reply = answer["reply"]
        vector = reply[VECTOR] if request.kind == "train" else scores_as_vector(reply)
        plain = {key: reply[key] for key in ("names", "state_digest") if key in reply}
        if roster is None or vector is None:
            return answer | {"reply": plain, "record": {}}
        masked, receipt = self._participant.mask(roster, task_of(self._plan, request), vector.numpy())
        return answer | {
            "reply": {VECTOR: torch.from_numpy(masked)} | plain,
            "record": {},
            "receipt": receipt,
        }
