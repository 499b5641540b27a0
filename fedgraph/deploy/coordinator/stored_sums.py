"""Keeps each masked sum on the coordinator's disk from before it is unmasked."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.payload import decode, encode
from fedgraph.federation.runner import Response
from fedgraph.files import flush_to_disk, replacing
from fedgraph.privacy.secure_aggregation.aggregator import MaskedSum
from fedgraph.privacy.secure_aggregation.messages import Group, Offer

# A run whose last checkpoint is damaged goes back to the one before, and so needs two more rounds again.
_EARLIER_ROUNDS_KEPT = 2
_DIGEST_BYTES = 64


@dataclass(frozen=True)
class StoredSum:
    """A sum whose sites are settled.

    Attributes:
        responses: Without their vectors.
        asked: A digest of the requests that they answer.
    """

    masked: MaskedSum
    responses: list[Response]
    asked: str


@dataclass(frozen=True)
class StoredSums:
    """Sites help to unmask one sum for each topic, so a restarted coordinator must go on with that one."""

    folder: Path
    group: Group

    def put(self, stored: StoredSum) -> None:
        masked = stored.masked
        content = encode(
            {
                "format_version": 1,
                "task": masked.task,
                "offers": {site: asdict(offer) for site, offer in masked.offers.items()},
                "receipts": masked.receipts,
                "total": torch.from_numpy(masked.total),
                "responses": [vars(response) for response in stored.responses],
                "asked": stored.asked,
            }
        )
        self.folder.mkdir(exist_ok=True)
        with replacing(self._path(masked.topic)) as partial:
            partial.write_bytes(sha256(content).encode() + content)
        flush_to_disk(self.folder)
        for path in self.folder.glob("[a-z]*-[0-9]*.sum"):
            if _round_of(path.stem) < _round_of(masked.topic) - _EARLIER_ROUNDS_KEPT:
                path.unlink()

    def get(self, topic: str) -> StoredSum | None:
        if not (path := self._path(topic)).exists():
            return None
        content = path.read_bytes()
        if sha256(content[_DIGEST_BYTES:]).encode() != content[:_DIGEST_BYTES]:
            raise InputError(
                f"{path} is damaged, and sites unmask no second sum in its place. Restore it from a backup, "
                "or start a new run with another --out."
            )
        values = decode(content[_DIGEST_BYTES:])
        offers = {site: Offer(**offer) for site, offer in values["offers"].items()}
        masked = MaskedSum(
            self.group, topic, values["task"], offers, values["receipts"], values["total"].numpy()
        )
        return StoredSum(masked, [Response(**response) for response in values["responses"]], values["asked"])

    def _path(self, topic: str) -> Path:
        return self.folder / f"{topic}.sum"


def _round_of(topic: str) -> int:
    return int(topic.rpartition("-")[2])
