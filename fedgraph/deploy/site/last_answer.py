"""A site's last training answer, which it repeats if the request is repeated."""

from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError

from fedgraph.deploy.protocol import Plan
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.payload import Payload, decode, digest, encode
from fedgraph.federation.runner import Request
from fedgraph.files import replacing


@dataclass(frozen=True)
class LastAnswer:
    """Training again may give other bits, as on a GPU. That would cost privacy budget, and need new masks."""

    path: Path

    def to(self, plan: Plan, request: Request) -> Payload | None:
        try:
            stored = decode(self.path.read_bytes())
        except (FileNotFoundError, KeyError, SafetensorError, ValueError):
            return None
        return stored["answer"] if stored.get("check") == _check(plan, request, stored["answer"]) else None

    def keep(self, plan: Plan, request: Request, answer: Payload) -> None:
        with replacing(self.path) as partial:
            partial.write_bytes(encode({"check": _check(plan, request, answer), "answer": answer}))


def _check(plan: Plan, request: Request, answer: Payload) -> str:
    return sha256(encode({"plan": asdict(plan), "request": vars(request), "answer": digest(answer)}))
