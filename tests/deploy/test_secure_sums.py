"""Secure aggregation among sites: what the coordinator sees, and what it survives."""

import math
import shutil

import pytest
import torch

from fedgraph.cli.results import print_result
from fedgraph.deploy.protocol import encode_message
from fedgraph.deploy.site.join import finish_site
from fedgraph.errors import InputError, RunError
from fedgraph.federation.payload import decode, digest, encode, named_tensors
from fedgraph.methods.fedavg import FedAvg
from fedgraph.privacy.secure_aggregation import primitives
from fedgraph.runs.saved_run import SavedRun
from tests.deploy.clinics import CLINICS, CrashError, Federation, lines_of, simulate

SECURE = {"privacy.secure_aggregation": True}
#: One of the three sites may then drop out.
PAIRS = SECURE | {"privacy.min_contributors": 2}


def step_of(message):
    """Such as ("train", 2), or ("reveal", "train-2")."""
    return message["kind"], message.get("request", {}).get("round_number") or message.get("tally", {}).get(
        "topic"
    )


def at(federation, site, step, action):
    """Call `action` once, when that message is sent."""
    pending, earlier = [action], federation.network.delay

    def delay(to, message):
        if pending and (to, step_of(message)) == (site, step):
            pending.pop()()
        return earlier(to, message)

    federation.network.delay = delay


def leave(federation, site, seconds=math.inf):
    return lambda: federation.network.away.update({site: federation.network.now + seconds})


def crash():
    raise CrashError


def kinds(federation):
    return [line["kind"] for line in lines_of(federation.out / "exchanges.jsonl")]


def unmasked_sums(federation):
    """By topic, each set of sites for whose sum any site has revealed shares."""
    sums = {}
    for _, message, answer in federation.network.traffic:
        if "shares" in decode(answer):
            sums.setdefault(message["tally"]["topic"], set()).add(frozenset(message["tally"]["receipts"]))
    return sums


@pytest.fixture(scope="module")
def simulated(recordings, tmp_path_factory):
    return simulate(recordings, tmp_path_factory.mktemp("simulation") / "run", "apfl", PAIRS, rounds=2)


@pytest.fixture(scope="module")
def finished(recordings, tmp_path_factory):
    federation = Federation(tmp_path_factory.mktemp("secure"), recordings)
    federation.result = federation.serve("apfl", PAIRS, rounds=2)
    return federation


def test_it_ends_as_its_simulation_and_knows_scores_only_as_a_sum(finished, simulated, capsys):
    real, exact = finished.result.summary, simulated.summary
    assert (real["model_digest"], real["macro_f1"]) == (exact["model_digest"], exact["macro_f1"])
    assert real["accuracy"] == {
        "mean": None,
        "weighted": pytest.approx(exact["accuracy"]["weighted"]),
        "worst": None,
    }
    assert real["loss"] == pytest.approx(exact["loss"], abs=1e-6)
    assert [row["accuracy"] for row in real["clients"]] == [None] * 3
    for row in exact["clients"]:
        assert finish_site(finished.sites[row["name"]]).summary["accuracy"]["mean"] == row["accuracy"]
    print_result(finished.result)
    assert "known only as a sum" in capsys.readouterr().out


def test_a_sum_takes_two_exchanges(finished):
    assert kinds(finished) == ["keys", *["train", "reveal", "score", "reveal"] * 2]


def looks_random(vector):
    """No weight or count comes near 2⁴⁸ in fixed point, and one mask in 2¹⁵ is below it."""
    return (vector.double().abs() > 2**48).double().mean() > 0.9


def assert_nothing_is_unmasked(federation):
    vectors = []
    for answer in federation.answers():
        assert answer.get("record", {}) == {}
        assert set(answer.get("reply", ())) <= {"vector", "names", "state_digest"}
        vectors += [tensor for _, tensor in named_tensors(answer)]
    assert vectors
    assert all(map(looks_random, vectors)), "a vector is plain"


def test_the_coordinator_sees_no_update_loss_or_score(finished):
    assert_nothing_is_unmasked(finished)
    for site in CLINICS:
        plain = decode((finished.site_run(site) / "last-answer.safetensors").read_bytes())["answer"]["reply"]
        assert (finished.answers(site, "train")[-1]["reply"]["vector"] != plain["vector"]).all()


def test_that_check_notices_missing_masks(federation, monkeypatch):
    monkeypatch.setattr(primitives, "mask_stream", lambda secret, length: torch.zeros(length).long().numpy())
    federation.serve("fedavg", SECURE, rounds=1)
    with pytest.raises(AssertionError, match="a vector is plain"):
        assert_nothing_is_unmasked(federation)


def test_a_site_does_not_answer_outside_a_sum(finished):
    def asked(kind, **changes):
        message = [
            each for site, each, _ in finished.network.traffic if (site, each["kind"]) == ("north", kind)
        ][-1]
        return decode(finished.sites["north"].answer(encode_message(message | changes)))

    assert asked("train", roster=None)["failure"] == "refused"
    assert asked("train")["failure"] == "refused", "its offer was spent by the unmasking"
    assert set(asked("score", roster=None)["reply"]) == {"state_digest"}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["scaffold", "fednova", "fedbn", "local"])
def test_several_sums_or_none_end_as_simulated(federation, recordings, tmp_path, method):
    simulated = simulate(recordings, tmp_path / "simulation", method, SECURE, rounds=2)
    assert (
        federation.serve(method, SECURE, rounds=2).summary["model_digest"]
        == simulated.summary["model_digest"]
    )
    assert digest(SavedRun(federation.site_run("north")).ensemble()) == digest(
        SavedRun(simulated.path).ensemble("north")
    )
    assert_nothing_is_unmasked(federation)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"federation.participation": 0.67, "federation.score_every": 2},
        {"federation.unseen": ["north"], "federation.support_fraction": 0.4},
    ],
)
def test_sampling_and_unseen_sites_are_as_simulated(federation, recordings, tmp_path, settings):
    simulated = simulate(recordings, tmp_path / "simulation", "fedper", PAIRS | settings).summary
    real = federation.serve("fedper", PAIRS | settings).summary
    assert (real["model_digest"], real["macro_f1"]) == (simulated["model_digest"], simulated["macro_f1"])
    assert kinds(federation).count("keys") == 1


def global_model(run):
    return digest(SavedRun(run).checkpoint.server_state())


@pytest.fixture(scope="module")
def without_north(recordings, tmp_path_factory):
    """The model after one round of the other two. Their seeds follow from their places among the sites."""
    federation = Federation(tmp_path_factory.mktemp("without"), recordings)
    at(federation, "north", ("keys", None), leave(federation, "north"))
    federation.serve("fedavg", PAIRS, rounds=1)
    assert "confirm" not in kinds(federation)
    return global_model(federation.out)


def test_a_site_that_drops_before_its_vector_is_left_out_exactly(federation, without_north, caplog):
    at(federation, "north", ("train", 1), leave(federation, "north"))
    summary = federation.serve("fedavg", PAIRS, rounds=1).summary
    assert kinds(federation)[:4] == ["keys", "train", "confirm", "reveal"]
    assert (federation.absences(), global_model(federation.out)) == ([["north"]], without_north)
    assert summary["accuracy"]["weighted"] is None
    assert "would show the scores of 'north'" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("step", [("reveal", "train-1"), ("score", 1)])
def test_a_site_that_drops_after_its_vector_changes_nothing(federation, simulated, step):
    at(federation, "north", step, leave(federation, "north", 2))
    result = federation.serve("apfl", PAIRS, rounds=2, quorum=None if step[0] == "reveal" else 3)
    assert federation.absences()[0] == []
    assert all(len(sets) == 1 for sets in unmasked_sums(federation).values())
    assert result.summary["model_digest"] == simulated.summary["model_digest"]


@pytest.mark.slow
@pytest.mark.parametrize("step", [("confirm", "train-1"), ("reveal", "train-1")])
def test_unmasking_waits_for_a_majority(federation, without_north, step):
    at(federation, "north", ("train", 1), leave(federation, "north"))
    at(federation, "ward9", step, leave(federation, "ward9", 100))
    federation.serve("fedavg", PAIRS, rounds=1)
    assert global_model(federation.out) == without_north


@pytest.mark.slow
def test_a_round_waits_for_its_least_number_of_sites(federation):
    at(federation, "north", ("train", 1), leave(federation, "north", 100))
    federation.serve("fedavg", SECURE, rounds=1, quorum=1)
    assert federation.absences() == [[]]


@pytest.mark.slow
def test_sites_may_restart_after_every_answer(federation, simulated):
    federation.network.tamper = lambda site, message, answer: federation.join(site) or answer
    assert (
        federation.serve("apfl", PAIRS, rounds=2).summary["model_digest"] == simulated.summary["model_digest"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("step", [("train", 2), ("reveal", "train-2"), ("reveal", "score-2")])
def test_the_coordinator_resumes_at_any_step(federation, simulated, step):
    at(federation, "ward10", step, crash)
    with pytest.raises(CrashError):
        federation.serve("apfl", PAIRS, rounds=2)
    summary = federation.serve("apfl", PAIRS, rounds=2, resume=True).summary
    assert (summary["model_digest"], summary["macro_f1"]) == (
        simulated.summary["model_digest"],
        simulated.summary["macro_f1"],
    )
    assert [finish_site(site).summary["rounds"] for site in federation.sites.values()] == [2] * 3


def crash_once_round_2_is_unmasked_and_lose_north(federation):
    at(federation, "ward10", ("score", 2), crash)
    with pytest.raises(CrashError):
        federation.serve("apfl", PAIRS, rounds=2)
    leave(federation, "north")()
    for site in CLINICS:
        federation.join(site)


@pytest.mark.slow
def test_a_restarted_coordinator_unmasks_the_same_sum_though_a_site_has_left(federation, simulated):
    crash_once_round_2_is_unmasked_and_lose_north(federation)
    federation.serve("apfl", PAIRS, rounds=2, resume=True)
    assert unmasked_sums(federation)["train-2"] == {frozenset(CLINICS)}
    assert global_model(federation.out) == global_model(simulated.path)


@pytest.mark.slow
def test_sites_refuse_a_coordinator_that_has_forgotten_that_sum(federation):
    crash_once_round_2_is_unmasked_and_lose_north(federation)
    shutil.rmtree(federation.out / "sums")
    with pytest.raises(RunError, match=r"Round 2 \(reveal\) cannot have its quorum"):
        federation.serve("apfl", PAIRS, rounds=2, resume=True)
    assert unmasked_sums(federation)["train-2"] == {frozenset(CLINICS)}


@pytest.mark.slow
def test_the_coordinator_can_go_back_to_its_older_checkpoint_and_extend_the_run(
    federation, recordings, tmp_path
):
    at(federation, "ward10", ("score", 3), crash)
    with pytest.raises(CrashError):
        federation.serve("apfl", SECURE)
    (federation.out / "checkpoint" / "round-000002" / "server.safetensors").write_bytes(b"")
    summary = federation.serve("apfl", SECURE, resume=True).summary
    simulated = simulate(recordings, tmp_path / "simulation", "apfl", SECURE).summary
    assert (summary["resumed_from_round"], summary["model_digest"]) == (1, simulated["model_digest"])
    assert federation.serve("apfl", SECURE, rounds=4, resume=True).summary["accuracy"]["weighted"] is not None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        (
            "keys",
            lambda answer: answer["offers"]["train-1"].update(key="00" * 32),
            "offer of a key is invalid",
        ),
        ("train", lambda answer: answer.pop("receipt"), "not signed for this sum"),
        ("train", lambda answer: answer["reply"].update(vector=torch.zeros(3).long()), "does not fit"),
        ("reveal", lambda answer: answer["shares"].update(ward9="00" * 16), "shares are wrong"),
    ],
)
def test_a_damaged_answer_is_rejected(federation, without_north, caplog, kind, change, cause):
    def tamper(site, message, content):
        answer = decode(content)
        if (site, message["kind"]) == ("north", kind) and cause not in caplog.text:
            change(answer)
        return encode(answer)

    federation.network.tamper = tamper
    federation.serve("fedavg", PAIRS, rounds=1)
    assert cause in caplog.text
    assert (global_model(federation.out) == without_north) == (kind != "reveal")


class OwnMessages(FedAvg):
    def message(self, state, client):
        return super().message(state, client) | {"for": client.name}


@pytest.mark.slow
def test_sites_that_got_different_models_make_no_sum(federation):
    with pytest.raises(InputError, match="sends the sites different messages"):
        federation.serve("tests.deploy.test_secure_sums:OwnMessages", SECURE, rounds=1)


@pytest.mark.slow
def test_a_site_that_was_sent_another_model_signs_for_no_common_sum(federation, caplog):
    answer = federation.sites["north"].answer

    def with_zeros(content):
        message = decode(content)
        if message["kind"] == "train":
            message["request"]["message"]["model"]["embed.weight"].zero_()
        return answer(encode(message))

    federation.sites["north"].answer = with_zeros
    with pytest.raises(RunError, match="north: its vector is not signed for this sum"):
        federation.serve("fedavg", SECURE, rounds=1)
    assert unmasked_sums(federation) == {}


@pytest.mark.slow
def test_the_coordinators_report_has_the_sum_alone(federation):
    federation.serve("fedavg", SECURE | {"report": True}, rounds=1)
    page = (federation.out / "report.html").read_text()
    assert "of 18 held-out clips correctly" in page
    assert "Confusion by client" not in page


def test_a_site_that_does_not_train_adds_no_zeros_to_a_sum(federation):
    """They would count towards the least number of sites, and hide nothing."""
    federation.serve("fedavg", PAIRS | {"federation.unseen": ["north"]}, rounds=1)
    message = next(each for site, each, _ in federation.network.traffic if site == "north" and "plan" in each)
    trained = next(each for _, each, _ in federation.network.traffic if each["kind"] == "train")

    def ask(**content):
        asked = {"plan": message["plan"], "pretrained": None} | content
        return decode(federation.sites["north"].answer(encode_message(asked)))

    own, roster = ask(kind="keys", offers=["train-1"])["offers"]["train-1"], trained["roster"]
    roster = roster | {part: roster[part] | {"north": own[part[:-1]]} for part in ("keys", "signatures")}
    request = trained["request"] | {"client": message["plan"]["client"]["index"]}
    assert ask(kind="train", request=request, roster=roster).get("failure") == "refused"
