"""The coordinator's side of one secure sum."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fedgraph.privacy.secure_aggregation import primitives
from fedgraph.privacy.secure_aggregation.messages import Group, Offer, Roster, Tally


def checked_offer(group: Group, site: str, topic: str, values: Any) -> Offer | None:
    """The offer that a site sent as a dict, if it is signed and has shares for every site."""
    try:
        offer = Offer(**values)
        complete = offer.sealed.keys() == offer.hashes.keys() == group.members.keys()
    except (AttributeError, TypeError):
        return None
    return offer if complete and group.has_signed(site, offer.signature, "offer", topic, offer.key) else None


@dataclass
class MaskedSum:
    """Adds up masked vectors, and takes the masks off once enough sites have revealed their shares.

    Attributes:
        task: A digest of what the sites are asked to compute, which each of them works out too.
        offers: Those of the sites that are asked.
    """

    group: Group
    topic: str
    task: str
    offers: dict[str, Offer]
    receipts: dict[str, str] = field(default_factory=dict)
    total: np.ndarray | None = None

    @property
    def roster(self) -> Roster:
        return Roster(self.topic, self._keys, {site: offer.signature for site, offer in self.offers.items()})

    @property
    def tally(self) -> Tally:
        return Tally(self.topic, self._keys, self.task, self.receipts)

    def add(self, site: str, masked: np.ndarray, receipt: str) -> bool:
        """Whether the vector fits and has its receipt, and so was added."""
        fits = site not in self.receipts and (self.total is None or masked.shape == self.total.shape)
        if not fits or not self.group.has_signed(site, receipt, "receipt", self.topic, self._keys, self.task):
            return False
        self.total = masked if self.total is None else self.total + masked
        self.receipts[site] = receipt
        return True

    def is_confirmation(self, site: str, signature: str) -> bool:
        return self.group.has_signed(site, signature, "confirm", self.tally.digest)

    def sealed_for(self, holder: str) -> dict[str, str]:
        return {site: offer.sealed[holder] for site, offer in self.offers.items()}

    def are_shares(self, holder: str, shares: Any) -> bool:
        """Whether `holder` revealed what each site dealt it."""
        tally = self.tally
        return isinstance(shares, dict) and all(
            primitives.hash_of(str(shares.get(site))) == offer.hashes[holder][tally.kind_of_share(site)]
            for site, offer in self.offers.items()
        )

    def unmask(self, revealed: Mapping[str, Mapping[str, str]]) -> np.ndarray:
        """The sum of the plain vectors, from the shares that at least `group.threshold` sites revealed."""
        assert self.total is not None
        assert len(revealed) >= self.group.threshold
        total, holders = self.total.copy(), list(revealed)[: self.group.threshold]
        for site in self.offers:
            secret = primitives.combine({self.group.holders.index(h): revealed[h][site] for h in holders})
            if site in self.receipts:
                total -= primitives.mask_stream(secret, len(total))
                continue
            # The masks that a dropped site would have added cancel those that the others added for it.
            for other in self.receipts:
                stream = primitives.mask_stream(primitives.agree(secret, self.offers[other].key), len(total))
                total += stream if site < other else -stream
        return total

    @property
    def _keys(self) -> dict[str, str]:
        return {site: offer.key for site, offer in self.offers.items()}
