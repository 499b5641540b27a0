"""What the sites and the coordinator of a secure sum tell each other, and what each signature covers.

A *topic* names one sum of a run, such as `train-3`. The part before the hyphen is its *series*.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fedgraph.privacy.secure_aggregation.primitives import hash_of, is_signed

#: The positions of the two kinds of share in a pair of them.
SEED, KEY = 0, 1


class ProtocolError(Exception):
    """A request that a site must not follow, since it could expose a site's vector."""


@dataclass(frozen=True)
class Member:
    """A site's introduction.

    Attributes:
        identity: The public key that it enrolled with.
        channel: Its X25519 key for this run, to which the others encrypt shares.
    """

    identity: str
    channel: str
    signature: str

    def is_genuine(self, run: str, site: str) -> bool:
        return is_signed(self.identity, self.signature, "member", run, site, self.channel)


@dataclass(frozen=True)
class Group:
    """The sites of a run. All hold shares, whether or not they are in a sum.

    Attributes:
        least: The fewest vectors in a sum that may be unmasked.
    """

    run: str
    members: dict[str, Member]
    least: int

    @property
    def threshold(self) -> int:
        """The shares that give a secret. Any two majorities have a site in common, which decides once."""
        return len(self.members) // 2 + 1

    @property
    def holders(self) -> list[str]:
        """The sites in the order of their shares."""
        return sorted(self.members)

    @cached_property
    def digest(self) -> str:
        keys = {site: [member.identity, member.channel] for site, member in self.members.items()}
        return hash_of(self.run, keys, self.least)

    def has_signed(self, site: str, signature: str, *statement: Any) -> bool:
        member = self.members.get(site)
        return member is not None and is_signed(member.identity, signature, self.digest, site, *statement)


@dataclass(frozen=True)
class Offer:
    """A site's key for one attempt at one sum, and the shares of its secrets.

    Attributes:
        sealed: For each site, its pair of shares, encrypted.
        hashes: For each site, the hashes of that pair, by which the coordinator knows a wrong share.
    """

    key: str
    signature: str
    sealed: dict[str, str]
    hashes: dict[str, list[str]]


@dataclass(frozen=True)
class Roster:
    """The sites that are asked for a masked vector, with the key and the signature of each one's offer."""

    topic: str
    keys: dict[str, str]
    signatures: dict[str, str]


@dataclass(frozen=True)
class Tally:
    """The sum that is to be unmasked.

    Attributes:
        keys: Those of the roster.
        task: A digest of what the sites were asked to compute.
        receipts: For each site in the sum, its signature on the topic, the keys and the task.
    """

    topic: str
    keys: dict[str, str]
    task: str
    receipts: dict[str, str]

    @property
    def dropped(self) -> list[str]:
        return [site for site in self.keys if site not in self.receipts]

    @property
    def digest(self) -> str:
        return hash_of(self.topic, self.keys, self.task, sorted(self.receipts))

    def kind_of_share(self, site: str) -> int:
        return SEED if site in self.receipts else KEY
