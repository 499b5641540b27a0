"""What both sides of a run with secure aggregation must work out alike: its group, topics and vectors."""

import json
from dataclasses import asdict

import torch
from torch import Tensor

from fedgraph.deploy.protocol import Plan
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.payload import Payload, encode
from fedgraph.federation.runner import Request
from fedgraph.privacy.fixed_point import from_fixed, to_fixed
from fedgraph.privacy.secure_aggregation.messages import Group, Member

#: Scores hold counts of clips that no round changes, so two sums that differ by a site would show its own.
FIXED_SERIES = ("score",)


def group_of(plan: Plan) -> Group:
    members = {site: Member(**values) for site, values in plan.members.items()}
    return Group(plan.run, members, plan.config["privacy"]["min_contributors"] or 0)


def topic_of(kind: str, round_number: int) -> str:
    return f"{kind}-{round_number:d}"


def task_of(plan: Plan, request: Request) -> str:
    """A digest that the sites of a sum must share.

    A coordinator could otherwise give all sites but one a model or a setting that makes their part zero
    (Pasquini et al., CCS 2022).
    """
    common = json.dumps(asdict(plan) | {"client": None}, sort_keys=True)
    return sha256(encode({"plan": common, "message": request.message}))


def scores_as_vector(reply: Payload) -> Tensor | None:
    """The loss summed over the clips, then the confusion matrix. None if no clip was scored."""
    if "confusion" not in reply:
        return None
    cells = reply["confusion"].flatten().double()
    return to_fixed(torch.cat([reply["loss"] * cells.sum()[None], cells]))


def scores_length(classes: int) -> int:
    return 1 + classes**2


def scores_from_sum(total: Tensor, classes: int) -> Payload:
    """The reply of one client that had all the sites' test clips."""
    values = from_fixed(total)
    return {
        "loss": float(values[0] / values[1:].sum()),
        "confusion": values[1:].long().view(classes, classes),
    }
