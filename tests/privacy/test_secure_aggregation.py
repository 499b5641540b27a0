"""The protocol alone: its sums, and the requests that a site refuses."""

import subprocess
from dataclasses import asdict, replace
from itertools import combinations
from shutil import which

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from fedgraph.errors import InputError
from fedgraph.privacy.secure_aggregation import primitives
from fedgraph.privacy.secure_aggregation.aggregator import MaskedSum, checked_offer
from fedgraph.privacy.secure_aggregation.messages import Group, ProtocolError
from fedgraph.privacy.secure_aggregation.participant import Participant, introduce

NAMES = "abcde"
KEYS = {name: ec.generate_private_key(ec.SECP384R1()) for name in NAMES}
VECTORS = dict(zip(NAMES, np.random.default_rng(0).integers(-(2**63), 2**63, (5, 64)), strict=True))


class Sites:
    """Five sites. Each step is taken by a new `Participant`, as if its site had just restarted."""

    def __init__(self, folder, least=3):
        self.folder = folder
        members = {name: introduce(name, KEYS[name], "run", folder / name) for name in NAMES}
        self.group = Group("run", members, least)

    def __getitem__(self, name):
        return Participant(name, KEYS[name], self.group, self.folder / name, fixed_series=["score"])

    def offered(self, roster=NAMES, topic="train-1"):
        return MaskedSum(self.group, topic, "task", {name: self[name].offer(topic) for name in roster})

    def masked(self, senders=NAMES, roster=NAMES, topic="train-1"):
        masked = self.offered(roster, topic)
        for name in senders:
            assert masked.add(name, *self[name].mask(masked.roster, "task", VECTORS[name]))
        return masked

    def revealed(self, masked, helpers=NAMES):
        tally = masked.tally
        confirmations = {name: self[name].confirm(tally) for name in helpers if tally.dropped}
        return {name: self[name].reveal(tally, masked.sealed_for(name), confirmations) for name in helpers}


@pytest.fixture
def sites(tmp_path):
    return Sites(tmp_path)


def without(masked, name):
    return replace(masked, receipts={site: each for site, each in masked.receipts.items() if site != name})


@pytest.mark.parametrize(
    ("roster", "senders", "helpers"),
    [
        ("abcde", "abcde", "abcde"),
        ("abcde", "abcde", "ebd"),
        ("abcde", "bcde", "bcde"),
        ("abcde", "ace", "ace"),
        ("dcb", "bcd", "aec"),
        ("abcd", "abd", "cde"),
    ],
)
def test_the_result_is_the_exact_sum_of_those_that_sent(sites, roster, senders, helpers):
    masked = sites.masked(senders, roster)
    revealed = sites.revealed(masked, helpers)
    assert all(masked.are_shares(*each) for each in revealed.items())
    assert np.array_equal(masked.unmask(revealed), sum(VECTORS[name] for name in senders))


def test_with_every_self_mask_removed_only_the_whole_sum_is_plain(sites):
    masked = sites.offered()
    seen = {name: sites[name].mask(masked.roster, "task", VECTORS[name]) for name in NAMES}
    for name in NAMES:
        masked.add(name, *seen[name])
    revealed, left = sites.revealed(masked), {}
    for name in NAMES:
        seed = primitives.combine({at: revealed[NAMES[at]][name] for at in range(3)})
        left[name] = seen[name][0] - primitives.mask_stream(seed, 64) - VECTORS[name]
    for count in range(1, 5):
        assert all(sum(left[name] for name in some).all() for some in combinations(NAMES, count))
    assert not sum(left.values()).any()


def test_a_vector_that_arrives_after_its_site_was_dropped_stays_masked(sites):
    masked = sites.masked("abcd")
    late, _ = sites["e"].mask(masked.roster, "task", VECTORS["e"])
    revealed = sites.revealed(masked, "abc")
    secret = primitives.combine({at: revealed[NAMES[at]]["e"] for at in range(3)})
    assert primitives.public_key(secret) == masked.offers["e"].key
    for name in "abcd":
        late = late + primitives.mask_stream(primitives.agree(secret, masked.offers[name].key), 64)
    assert (late != VECTORS["e"]).all()


@pytest.mark.parametrize("dropped_first", [False, True])
def test_a_site_never_reveals_both_kinds_of_share(sites, dropped_first):
    whole = sites.masked()
    first, second = (without(whole, "e"), whole) if dropped_first else (whole, without(whole, "e"))
    assert sites.revealed(first, "abc") == sites.revealed(first, "abc")
    for name in "abc":
        with pytest.raises(ProtocolError, match="already helped to unmask another"):
            sites.revealed(second, name)


def test_a_second_attempt_at_a_sum_is_not_unmasked_beside_the_first(sites):
    first, second = sites.masked(), sites.masked("abcd", roster="abcd")
    sites.revealed(first, "abc")
    assert len(sites.revealed(second, "de")) < sites.group.threshold
    with pytest.raises(ProtocolError, match="already helped"):
        sites.revealed(second, "c")


def test_no_key_is_revealed_until_most_sites_agree_who_dropped(sites):
    whole = sites.masked()
    one, other = without(whole, "d"), without(whole, "e")
    confirmations = {name: sites[name].confirm((one if name in "ab" else other).tally) for name in NAMES}
    with pytest.raises(ProtocolError, match="only 2 sites have confirmed"):
        sites["a"].reveal(one.tally, one.sealed_for("a"), confirmations)


def test_too_few_sites_are_neither_masked_for_nor_unmasked(sites):
    with pytest.raises(ProtocolError, match="only 2 of the 3"):
        sites.masked("a", roster="ab")
    with pytest.raises(ProtocolError, match="only 2 of the 3"):
        sites.revealed(sites.masked("ab"))


def test_a_site_counts_only_with_its_receipt_for_the_same_roster_and_task(sites):
    masked, other = sites.masked("ab"), sites.masked("c")
    vector, other_task = sites["c"].mask(masked.roster, "another model", VECTORS["c"])
    for receipt in (masked.receipts["a"], other.receipts["c"], other_task, "no hex"):
        assert not masked.add("c", vector, receipt)
        with pytest.raises(ProtocolError, match="'c' has not signed"):
            sites.revealed(replace(masked, receipts=masked.receipts | {"c": receipt}))


def test_masks_are_used_for_one_vector(sites):
    roster = sites.offered().roster
    first, again = (sites["a"].mask(roster, "task", VECTORS["a"])[0] for _ in range(2))
    assert np.array_equal(first, again)
    with pytest.raises(ProtocolError, match="used for another vector"):
        sites["a"].mask(roster, "task", VECTORS["b"])


def test_a_key_must_be_signed_by_its_site_for_this_sum(sites):
    masked, earlier = sites.offered(), sites["b"].offer("train-0")
    own_key = replace(masked.offers["b"], key=primitives.public_key(primitives.new_secret()))
    assert checked_offer(sites.group, "b", "train-1", asdict(masked.offers["b"])) == masked.offers["b"]
    for offer in (earlier, own_key):
        assert checked_offer(sites.group, "b", "train-1", asdict(offer)) is None
        with pytest.raises(ProtocolError, match=r"the key of 'b' .* is not signed"):
            sites["a"].check(replace(masked, offers=masked.offers | {"b": offer}).roster)


def test_a_fixed_series_keeps_its_sites(sites):
    for topic in ("score-1", "score-2"):
        sites.revealed(sites.masked("abcd", "abcd", topic), "a")
    with pytest.raises(ProtocolError, match="over other sites"):
        sites.revealed(sites.masked("abc", "abc", "score-3"), "a")


def test_the_group_is_checked_and_cannot_change(sites):
    sites["a"].offer("train-1")
    group, members = sites.group, sites.group.members
    twin = introduce("f", KEYS["b"], "run", sites.folder / "f")
    for changed, cause in (
        (replace(group, least=2), "have changed"),
        (replace(group, members={name: members[name] for name in "abc"}), "have changed"),
        (replace(group, members=members | {"b": replace(members["b"], channel="00" * 32)}), "not signed"),
        (replace(group, members=members | {"a": members["b"]}), "other keys for this site"),
        (replace(group, members=members | {"f": twin}), "the same key"),
        (replace(group, least=1), "hides nothing"),
    ):
        sites.group = changed
        with pytest.raises(ProtocolError, match=cause):
            sites["a"]


def test_a_site_that_loses_its_file_can_reveal_nothing(sites):
    (path,) = (sites.folder / "a").iterdir()
    assert path.stat().st_mode & 0o077 == 0
    path.unlink()
    with pytest.raises(InputError, match="missing or damaged"):
        sites["a"]
    introduce("a", KEYS["a"], "run", path.parent)
    with pytest.raises(ProtocolError, match="other keys for this site"):
        sites["a"]


def test_a_changed_share_is_noticed(sites):
    masked = sites.masked()
    with pytest.raises(ProtocolError, match=r"shares of 'a' .* are damaged"):
        sites["a"].reveal(masked.tally, masked.sealed_for("b"), {})
    shares = sites.revealed(masked, "a")["a"]
    assert not masked.are_shares("a", shares | {"c": primitives.new_secret()})


@pytest.mark.skipif(not which("ssh-keygen"), reason="needs OpenSSH")
def test_a_fingerprint_is_that_of_openssh(tmp_path):
    identity = primitives.identity_of(KEYS["a"])
    (tmp_path / "a.pub").write_text(identity)
    printed = subprocess.check_output(["ssh-keygen", "-lf", tmp_path / "a.pub"], text=True, timeout=60)
    assert primitives.fingerprint(identity) in printed.split()
