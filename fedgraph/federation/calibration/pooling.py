"""The server's half of calibration: it adds up the clients' sums."""

from collections.abc import Iterable
from dataclasses import asdict

from fedgraph.federation.calibration.fit import SUM_SHAPES, Calibration
from fedgraph.federation.payload import Payload, digest
from fedgraph.training.weights import Weights


def pooled_fit(replies: Iterable[Payload]) -> Payload | None:
    """The fields of the federation's `Calibration`, or None if no client sent sums."""
    total: Payload = {}
    for sums in filter(None, replies):
        total = {name: total.get(name, 0) + sums[name].double() for name in SUM_SHAPES}
    return asdict(Calibration.fit(total)) if total else None


def calibration_request(pooled: Payload | None, general: Weights | None) -> Payload:
    """`Request.calibration`: the pooled fit, and the digest of the general model, whose fit it is."""
    return {"pooled": pooled, "general": None if general is None else digest(general)}
