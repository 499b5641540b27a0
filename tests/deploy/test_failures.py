"""Sites that are slow, leave, restart or send invalid replies, and a coordinator that crashes."""

import math
import shutil

import pytest
import torch

from fedgraph.deploy.provisioning.credentials import Authority
from fedgraph.deploy.site.audit_log import log_and_encode
from fedgraph.deploy.site.hash_chain import HashChain
from fedgraph.deploy.site.join import finish_site
from fedgraph.errors import InputError, RunError
from fedgraph.federation.payload import decode, digest, encode
from fedgraph.runs.saved_run import SavedRun
from tests.deploy.clinics import CLINICS, DEADLINE, CrashError, Federation, lines_of, step_of


def on_sending(federation, site, step, action):
    """Call `action` once, when that message is sent. It returns the message's delay."""
    pending = [action]
    federation.network.delay = lambda to, message: (
        pending.pop()() if pending and (to, step_of(message)) == (site, step) else 0
    )


def leave(federation, site, seconds=math.inf):
    def action():
        federation.network.away[site] = federation.network.now + seconds
        return 0

    return action


def crash():
    raise CrashError


def digest_with_north_absent_from_round_2(tmp_path, recordings):
    reference = Federation(tmp_path / "reference", recordings)
    on_sending(reference, "north", ("train", 2), leave(reference, "north", 2))
    result = reference.serve("apfl")
    assert reference.absences() == [[], ["north"], []]
    return result.summary["model_digest"]


def test_a_slow_site_is_waited_for_until_the_deadline(federation, simulated_apfl):
    on_sending(federation, "north", ("train", 2), lambda: DEADLINE - 2)
    assert federation.serve("apfl").summary["model_digest"] == simulated_apfl.summary["model_digest"]


def test_late_work_is_dropped_by_the_site_too(federation, tmp_path, recordings):
    on_sending(federation, "north", ("train", 2), lambda: DEADLINE + 2)
    result = federation.serve("apfl")
    assert federation.absences() == [[], ["north"], []]
    assert result.summary["model_digest"] == digest_with_north_absent_from_round_2(tmp_path, recordings)


def test_a_frozen_site_costs_one_deadline_and_one_at_the_end(federation):
    on_sending(federation, "north", ("train", 2), lambda: math.inf)
    federation.serve("fedavg", rounds=5)
    waits = [line["seconds"] >= DEADLINE for line in lines_of(federation.out / "exchanges.jsonl")]
    assert waits[2]
    assert not any(waits[3:9])
    assert federation.absences() == [[], *[["north"]] * 4]


def test_a_site_that_left_gets_its_model_afterwards(federation, caplog):
    on_sending(federation, "north", ("train", 2), leave(federation, "north"))
    first = federation.serve("apfl")
    assert federation.absences() == [[], ["north"], ["north"]]
    assert "'north' missed the end" in caplog.text
    assert federation.sites["north"].outcome is None

    federation.network.away = {"north": federation.network.now + 5, "ward9": math.inf, "ward10": math.inf}
    federation.join("north")
    assert federation.serve("apfl", resume=True).summary == first.summary
    own = finish_site(federation.sites["north"])
    assert own.summary["rounds"] == 3
    assert digest(SavedRun(own.path).ensemble()) != digest(SavedRun(federation.out).ensemble())


def test_below_the_quorum_the_round_waits_past_the_deadline(federation, simulated_apfl):
    on_sending(federation, "north", ("train", 2), leave(federation, "north", 10 * DEADLINE))
    result = federation.serve("apfl", quorum=3)
    assert result.summary["model_digest"] == simulated_apfl.summary["model_digest"]


def test_a_message_that_is_silently_lost_is_sent_again(federation, simulated_apfl):
    on_sending(federation, "north", ("train", 2), lambda: None)
    result = federation.serve("apfl", quorum=3)
    assert result.summary["model_digest"] == simulated_apfl.summary["model_digest"]


def test_sites_may_restart_after_every_answer(federation, simulated_apfl):
    def restart(site, message, answer):
        federation.join(site)
        return answer

    federation.network.tamper = restart
    assert federation.serve("apfl").summary["model_digest"] == simulated_apfl.summary["model_digest"]
    assert len(list((federation.site_run("north") / "state").iterdir())) == 3


@pytest.mark.parametrize("step", [("train", 1), ("score", 2), ("score", 3), ("finish", None)])
def test_the_coordinator_resumes_as_if_uninterrupted(federation, simulated_apfl, step):
    on_sending(federation, "ward10", step, crash)
    with pytest.raises(CrashError):
        federation.serve("apfl")
    federation.network.away["ward9"] = federation.network.now + 10
    result = federation.serve("apfl", resume=True)
    assert result.summary["model_digest"] == simulated_apfl.summary["model_digest"]
    assert [finish_site(site).summary["rounds"] for site in federation.sites.values()] == [3] * len(CLINICS)


def test_sites_can_follow_a_coordinator_back_to_its_older_checkpoint(federation, simulated_apfl):
    on_sending(federation, "ward10", ("score", 3), crash)
    with pytest.raises(CrashError):
        federation.serve("apfl")
    (federation.out / "checkpoint" / "round-000002" / "server.safetensors").write_bytes(b"")
    result = federation.serve("apfl", resume=True)
    assert result.summary["resumed_from_round"] == 1
    assert result.summary["model_digest"] == simulated_apfl.summary["model_digest"]


def test_a_finished_run_can_be_extended_but_not_changed(federation):
    federation.serve("apfl", rounds=1)
    with pytest.raises(InputError, match="seed: was 0, is now 1"):
        federation.serve("apfl", rounds=2, seed=1, resume=True)
    with pytest.raises(InputError, match="test_fraction"):
        federation.serve("apfl", {"data.test_fraction": 0.5}, rounds=2, resume=True)
    with pytest.raises(InputError, match="holds a run"):
        federation.serve("apfl", rounds=2)
    federation.serve("apfl", rounds=2, resume=True)
    assert finish_site(federation.sites["north"]).summary["rounds"] == 2


def with_weight(change):
    def damage(content):
        answer = decode(content)
        model = answer["reply"]["model"]
        model["embed.weight"] = change(model["embed.weight"])
        return encode(answer)

    return damage


def corrupt(federation, damage, sites=("north",)):
    federation.network.tamper = lambda site, message, answer: (
        damage(answer) if site in sites and step_of(message) == ("train", 2) else answer
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (with_weight(lambda weight: weight * torch.nan), "NaN"),
        (with_weight(lambda weight: weight[1:]), "'model/embed.weight' is torch.float32 of shape (7,"),
        (lambda content: content[:100], "unreadable"),
        (lambda content: encode(decode(content) | {"record": {"loss": "low"}}), "incomplete"),
        (lambda content: encode(decode(content) | {"version": "9.9"}), "it runs fedgraph 9.9"),
    ],
)
def test_a_bad_reply_is_rejected_and_logged(federation, tmp_path, recordings, caplog, damage, cause):
    corrupt(federation, damage)
    result = federation.serve("apfl")
    assert cause in caplog.text
    assert cause in lines_of(federation.out / "exchanges.jsonl")[2]["rejected"]["north"]
    assert result.summary["model_digest"] == digest_with_north_absent_from_round_2(tmp_path, recordings)


def test_rejected_replies_do_not_make_a_quorum(federation):
    corrupt(federation, with_weight(lambda weight: weight * torch.nan), sites=("north", "ward9"))
    with pytest.raises(RunError, match=r"Round 2 cannot have its quorum of 2 sites:\n  north: it holds NaN"):
        federation.serve("fedavg")
    assert SavedRun(federation.out).checkpoint.round_number == 1


def test_a_site_never_goes_on_from_a_state_that_it_lost(federation):
    def wipe():
        shutil.rmtree(federation.site_run("north") / "state")
        return 0

    on_sending(federation, "north", ("train", 2), wipe)
    federation.serve("apfl")
    assert federation.absences() == [[], ["north"], ["north"]]
    with pytest.raises(InputError, match="personal state, is missing or damaged"):
        finish_site(federation.sites["north"])


def test_a_site_cannot_rejoin_with_other_clips(federation, recordings, tmp_path):
    changed = shutil.copytree(recordings / "north", tmp_path / "changed")
    shutil.copyfile(*sorted(changed.glob("*.npy"))[:2])
    on_sending(federation, "north", ("train", 2), lambda: federation.join("north", data=changed) or 0)
    federation.serve("fedavg")
    with pytest.raises(InputError, match=r"not those that the run in .* began with"):
        finish_site(federation.sites["north"])


def test_sites_that_never_train_make_no_quorum_for_training(federation):
    on_sending(federation, "north", ("train", 2), leave(federation, "north", 10 * DEADLINE))
    others = [site for site in CLINICS if site != "north"]
    federation.serve("fedavg", {"federation.unseen": others})
    assert [list(record["train"]) for record in SavedRun(federation.out).records] == [["north"]] * 3


def test_nothing_leaves_a_site_that_cannot_write_its_log(tmp_path):
    with pytest.raises(RunError, match=r"sent\.jsonl: .* join again"):
        log_and_encode(HashChain(tmp_path / "gone" / "sent.jsonl"), Authority.new("any", 1).key, {}, {})
