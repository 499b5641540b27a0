"""A site's side of secure aggregation."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from fedgraph.errors import InputError
from fedgraph.files import flush_to_disk, replacing
from fedgraph.privacy.secure_aggregation import primitives
from fedgraph.privacy.secure_aggregation.messages import Group, Member, Offer, ProtocolError, Roster, Tally
from fedgraph.privacy.secure_aggregation.primitives import SigningKey, hash_of

# A round needs two. The others allow for answers that were lost.
_OFFERS_KEPT = 8


@dataclass
class _Memory:
    """What a site must not forget in a run. With the file it loses `channel` too, and can open no share.

    Attributes:
        channel: The secret of its key for receiving shares.
        group: The digest of the run's group.
        offers: By public key: the `topic`, the secrets `seed` and `key`, and a digest of what they `masked`.
        decisions: By topic, the digest of the one tally that it helps to unmask.
        contributors: For each fixed series, the sites in its sums.
    """

    channel: str
    group: str | None = None
    offers: dict[str, dict[str, str]] = field(default_factory=dict)
    decisions: dict[str, str] = field(default_factory=dict)
    contributors: dict[str, list[str]] = field(default_factory=dict)
    format_version: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, TypeError, ValueError):
            raise InputError(
                f"{path}, which has this site's keys for the run's secure sums, is missing or damaged. The "
                "run can go on without this site, which can join the next one."
            ) from None

    def write(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.touch(mode=0o600)
            partial.write_text(json.dumps(asdict(self)), encoding="utf-8")
        flush_to_disk(path.parent)


def introduce(site: str, signing_key: SigningKey, run: str, folder: Path) -> Member:
    """Start this site's file for the run in `folder`, unless it has one."""
    path = _memory_file(folder, run)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        _Memory(primitives.new_secret()).write(path)
    channel = primitives.public_key(_Memory.read(path).channel)
    signature = primitives.sign(signing_key, "member", run, site, channel)
    return Member(primitives.identity_of(signing_key), channel, signature)


class Participant:
    """Each step is on disk before its result is returned, so a restart lets no rule be broken.

    Args:
        folder: As given to `introduce`.
        fixed_series: Those whose sums must all be over the same sites, because their vectors change so
            little that the difference of two sums would show a site's.
    """

    def __init__(
        self,
        site: str,
        signing_key: SigningKey,
        group: Group,
        folder: Path,
        fixed_series: Collection[str] = (),
    ) -> None:
        self._site, self._signing_key, self._group = site, signing_key, group
        self._fixed_series, self._path = fixed_series, _memory_file(folder, group.run)
        self._memory = memory = _Memory.read(self._path)
        own = group.members.get(site)
        keys = primitives.identity_of(signing_key), primitives.public_key(memory.channel)
        if own is None or (own.identity, own.channel) != keys:
            raise ProtocolError("the run has other keys for this site than its own")
        for name, member in group.members.items():
            if not member.is_genuine(group.run, name):
                raise ProtocolError(f"the key of '{name}' is not signed by that site")
        if len({primitives.fingerprint(each.identity) for each in group.members.values()}) < len(
            group.members
        ):
            raise ProtocolError("two of the run's sites have the same key")
        if group.least < 2:
            raise ProtocolError("a sum of one site hides nothing")
        if memory.group not in (None, group.digest):
            raise ProtocolError("the run's sites, or its least number of contributors, have changed")
        memory.group = group.digest

    def offer(self, topic: str) -> Offer:
        """New secrets at every call, so that unmasking one attempt at a sum tells nothing of another."""
        group, seed, secret = self._group, primitives.new_secret(), primitives.new_secret()
        key = primitives.public_key(secret)
        shares = (primitives.split(each, group.threshold, len(group.holders)) for each in (seed, secret))
        pairs = dict(zip(group.holders, zip(*shares, strict=True), strict=True))
        offers = self._memory.offers | {key: {"topic": topic, "seed": seed, "key": secret}}
        self._memory.offers = dict(list(offers.items())[-_OFFERS_KEPT:])
        self._memory.write(self._path)
        sealed = {
            holder: primitives.seal(self._channel_to(holder), pair, group.digest, topic, self._site, key)
            for holder, pair in pairs.items()
        }
        hashes = {holder: [hash_of(share) for share in pair] for holder, pair in pairs.items()}
        return Offer(key, self._sign("offer", topic, key), sealed, hashes)

    def check(self, roster: Roster) -> None:
        """Refuse a roster that this site's vector must not be masked for."""
        own = self._memory.offers.get(roster.keys.get(self._site, ""))
        if own is None or own["topic"] != roster.topic:
            raise ProtocolError(f"it has no open offer for the sum {roster.topic}")
        self._require_enough(roster.keys)
        for site, key in roster.keys.items():
            if not self._group.has_signed(site, roster.signatures.get(site, ""), "offer", roster.topic, key):
                raise ProtocolError(
                    f"the key of '{site}' for the sum {roster.topic} is not signed by that site"
                )

    def mask(self, roster: Roster, task: str, vector: np.ndarray) -> tuple[np.ndarray, str]:
        """The masked int64 vector, and its receipt."""
        self.check(roster)
        own = self._memory.offers[roster.keys[self._site]]
        content = hash_of(roster.keys, task, hashlib.sha256(vector.tobytes()).hexdigest())
        if own.setdefault("masked", content) != content:
            raise ProtocolError(f"its masks for the sum {roster.topic} have been used for another vector")
        self._memory.write(self._path)
        masked = vector + primitives.mask_stream(own["seed"], len(vector))
        for site, key in roster.keys.items():
            if site != self._site:
                stream = primitives.mask_stream(primitives.agree(own["key"], key), len(vector))
                masked += stream if self._site < site else -stream
        return masked, self._sign("receipt", roster.topic, roster.keys, task)

    def confirm(self, tally: Tally) -> str:
        """A signature that tells the others that this site helps with no other tally of the topic."""
        self._decide(tally)
        return self._sign("confirm", tally.digest)

    def reveal(
        self, tally: Tally, sealed: Mapping[str, str], confirmations: Mapping[str, str]
    ) -> dict[str, str]:
        """One share for each site of the roster, from the pairs that they `sealed` for this site."""
        group = self._group
        agreed = sum(group.has_signed(*each, "confirm", tally.digest) for each in confirmations.items())
        if tally.dropped and agreed < group.threshold:
            raise ProtocolError(
                f"only {agreed} sites have confirmed who dropped out of the sum {tally.topic}"
            )
        self._decide(tally)
        shares = {}
        for site, key in tally.keys.items():
            about = group.digest, tally.topic, site, key
            if (pair := primitives.unseal(self._channel_to(site), sealed.get(site, ""), *about)) is None:
                raise ProtocolError(f"the shares of '{site}' for the sum {tally.topic} are damaged")
            shares[site] = pair[tally.kind_of_share(site)]
        return shares

    def _decide(self, tally: Tally) -> None:
        memory, topic, contributors = self._memory, tally.topic, sorted(tally.receipts)
        self._require_enough(contributors)
        if not tally.receipts.keys() <= tally.keys.keys() <= self._group.members.keys():
            raise ProtocolError(f"the sum {topic} has a site that is not on its roster, or not in the run")
        for site, receipt in tally.receipts.items():
            if not self._group.has_signed(site, receipt, "receipt", topic, tally.keys, tally.task):
                raise ProtocolError(f"'{site}' has not signed that it is in the sum {topic}")
        if memory.decisions.get(topic, tally.digest) != tally.digest:
            raise ProtocolError(f"it has already helped to unmask another sum {topic}")
        series = topic.partition("-")[0]
        if (
            series in self._fixed_series
            and memory.contributors.setdefault(series, contributors) != contributors
        ):
            raise ProtocolError(f"the sum {topic} is over other sites than the earlier ones of its kind")
        memory.decisions[topic] = tally.digest
        memory.offers = {key: offer for key, offer in memory.offers.items() if offer["topic"] != topic}
        memory.write(self._path)

    def _require_enough(self, sites: Collection[str]) -> None:
        if len(sites) < self._group.least:
            raise ProtocolError(
                f"the sum has only {len(sites)} of the {self._group.least} sites that it needs"
            )

    def _channel_to(self, site: str) -> str:
        return primitives.agree(self._memory.channel, self._group.members[site].channel)

    def _sign(self, *statement: Any) -> str:
        return primitives.sign(self._signing_key, self._group.digest, self._site, *statement)


def _memory_file(folder: Path, run: str) -> Path:
    # The coordinator chooses the run's id, so the id itself is no safe name for a file.
    return folder / f"sums-{hash_of(run)[:16]}.json"
