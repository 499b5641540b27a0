"""Differential privacy at sites: what leaves them, and the limits that they set themselves."""

import json
import shutil

import pytest

from fedgraph.audit.membership import audit
from fedgraph.cli.results import print_result
from fedgraph.deploy.protocol import encode_message
from fedgraph.deploy.provisioning.credentials import key_fingerprint
from fedgraph.deploy.site.join import finish_site
from fedgraph.deploy.site.limits import Limits
from fedgraph.errors import InputError
from fedgraph.federation.host import ClientHost
from fedgraph.federation.payload import decode, digest
from fedgraph.privacy.accounting import epsilon_of
from fedgraph.privacy.differential import DifferentiallyPrivate
from fedgraph.privacy.noise import SeededNoise
from fedgraph.runs.saved_run import SavedRun
from tests.deploy.clinics import CLASSES, CLINICS, SECRET, CrashError, Federation, lines_of, simulate, step_of

PRIVATE = {"privacy.epsilon": 8}
SHARED = PRIVATE | {"privacy.secure_aggregation": True}


def with_classes(folder, recordings):
    federation = Federation(folder, recordings)
    federation.classes = CLASSES
    return federation


@pytest.fixture
def federation(tmp_path, recordings):
    return with_classes(tmp_path, recordings)


def ledger(federation, site="north"):
    return lines_of(federation.folder / site / "privacy" / "ledger.jsonl")


def spent(federation):
    return epsilon_of([entry["noise_multiplier"] for entry in ledger(federation)], 1e-5)


def last_message(federation, kind):
    return [each for site, each, _ in federation.network.traffic if (site, each["kind"]) == ("north", kind)][
        -1
    ]


def ask_north(federation, message):
    return decode(federation.sites["north"].answer(encode_message(message)))


def fingerprints(federation, sites):
    return [key_fingerprint(federation.folder / site / "site.key") for site in sites]


def changed_copy(recordings, folder, change):
    """North's recordings, with `change` applied to the rows of their manifest."""
    shutil.copytree(recordings / "north", folder)
    header, *rows = (folder / "clips.csv").read_text().splitlines()
    (folder / "clips.csv").write_text("\n".join([header, *change(rows)]))
    return folder


def beside_the_noise(answer):
    """An answer without its vector's values, and without the digests that the site's secret makes random."""
    reply = answer.get("reply", {})
    reply = {key: tuple(value.shape) if key == "vector" else len(value) for key, value in reply.items()}
    return answer | {"reply": reply, "state": len(answer.get("state") or "")}


@pytest.fixture(scope="module")
def finished(recordings, tmp_path_factory):
    federation = with_classes(tmp_path_factory.mktemp("private"), recordings)
    federation.ask_for("north", epsilon=8)
    federation.result = federation.serve("apfl", PRIVATE, rounds=2)
    return federation


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: [row.replace(",sit,", ",seizure,") if "train0" in row else row for row in rows],
        lambda rows: [row.replace("test0", "train0") for row in rows],
        lambda rows: [row for row in rows if row.endswith("train")] + [rows[-1].replace(",wave,", ",fall,")],
        lambda rows: [row.replace(",sit,", ",fall,").replace(",wave,", ",cry,") for row in rows],
    ],
    ids=[
        "a class of one person",
        "shared subjects",
        "no test clips",
        "no clips of the run",
    ],
)
def test_all_that_leaves_but_the_noised_vector_is_the_same_for_other_clips(
    finished, federation, recordings, tmp_path, change
):
    federation.join("north", data=changed_copy(recordings, tmp_path / "changed", change))
    federation.serve("apfl", PRIVATE, rounds=2)
    ours, theirs = ([*map(beside_the_noise, each.answers("north"))] for each in (federation, finished))
    assert ours == theirs
    assert {key for answer in ours for key in answer["reply"]} == {"vector", "state_digest"}


def test_figures_are_at_the_sites_alone(finished, capsys):
    summary = finished.result.summary
    assert {(row["train_clips"], row["test_clips"], row["accuracy"]) for row in summary["clients"]} == {
        (None,) * 3
    }
    assert (summary["training_loss"], summary["accuracy"]["weighted"]) == (None, None)
    assert "the sites sent" in " ".join(summary["privacy_statement"])
    assert "test clips were fixed without regard" in " ".join(summary["privacy_statement"])
    print_result(finished.result)
    assert "stay at the sites" in capsys.readouterr().out
    own = finish_site(finished.sites["north"]).summary
    assert (own["clients"][0]["train_clips"], own["accuracy"]["mean"] is None) == (6, False)
    assert SECRET not in (finished.folder / "north" / "sent.jsonl").read_text()


def test_a_site_can_audit_its_model_and_the_coordinator_cannot(finished):
    result = audit(SavedRun(finish_site(finished.sites["north"]).path))
    # The site's model is personal, so the guarantee sets no limit for it.
    assert (result["model"], result["auc_limit"]) == ("each client", None)
    assert min(result["members"], result["non_members"]) > 0
    with pytest.raises(InputError, match="Audit a site's run folder"):
        audit(SavedRun(finished.result.path))


@pytest.mark.slow
def test_a_failure_in_scoring_does_not_show(finished, federation, monkeypatch, caplog):
    monkeypatch.setattr(ClientHost, "_evaluate", lambda *arguments: 1 / 0)
    federation.serve("apfl", PRIVATE, rounds=2)
    assert [*map(beside_the_noise, federation.answers("north"))] == [
        *map(beside_the_noise, finished.answers("north"))
    ]
    assert "could not score" in caplog.text


@pytest.mark.parametrize("kind", ["calibrate", "ask"])
def test_no_other_kind_of_request_is_answered(finished, kind):
    message = last_message(finished, "score")
    answer = ask_north(finished, message | {"kind": kind, "request": message["request"] | {"kind": kind}})
    assert answer["failure"] == "refused"


def test_the_noise_and_the_digests_need_the_sites_secret(finished, recordings, tmp_path):
    key = finished.folder / "north" / "privacy" / "noise.key"
    assert key.stat().st_mode & 0o077 == 0
    first = next(
        each for site, each, _ in finished.network.traffic if (site, each["kind"]) == ("north", "train")
    )
    sent, guessed = finished.answers("north", "train")[0], ask_north(Federation(tmp_path, recordings), first)
    assert (sent["reply"]["vector"] != guessed["reply"]["vector"]).double().mean() > 0.99
    assert sent["state"] != guessed["state"]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [PRIVATE, SHARED])
def test_with_the_simulations_noise_it_ends_as_the_simulation(
    federation, recordings, tmp_path, monkeypatch, settings
):
    monkeypatch.setattr(Limits, "noise_for", lambda self, plan, config: SeededNoise(config.seed))
    seeded = settings | {"privacy.noise_from_seed": True}
    simulated = simulate(recordings, tmp_path / "simulation", "apfl", seeded, rounds=2)
    real = federation.serve("apfl", settings, rounds=2)
    assert digest(SavedRun(real.path).checkpoint.server_state()) == digest(
        SavedRun(simulated.path).checkpoint.server_state()
    )


def test_noise_from_the_seed_is_refused_by_both_sides(finished, federation):
    with pytest.raises(InputError, match="secret key"):
        federation.serve("fedavg", PRIVATE | {"privacy.noise_from_seed": True})
    message = json.loads(json.dumps({"kind": "finish", "plan": last_message(finished, "train")["plan"]}))
    message["plan"]["config"]["privacy"]["noise_from_seed"] = True
    assert ask_north(federation, message | {"pretrained": None})["failure"] == "limits"


def test_a_folders_classes_come_from_the_coordinator(federation):
    for federation.classes, cause in (([], "List them in coordinator.yaml"), (["sit", "Sit"], "each once")):
        with pytest.raises(InputError, match=cause):
            federation.serve("fedavg", PRIVATE)
    assert [site.outcome for site in federation.sites.values()] == [None] * 3


def test_a_run_spends_its_epsilon_and_a_repeat_is_free(finished):
    assert spent(finished) == pytest.approx(8, abs=0.01)
    (finished.site_run("north") / "last-answer.safetensors").write_bytes(b"damaged")
    finished.join("north")
    again = ask_north(finished, last_message(finished, "train"))
    assert digest(again) == digest(finished.answers("north", "train")[-1])
    assert [entry["round"] for entry in ledger(finished)] == [1, 2]


@pytest.mark.parametrize("site", ["north", "ward9"], ids=["with a limit", "without"])
def test_no_further_request_is_answered_once_the_budget_is_spent(finished, site):
    message = [each for to, each, _ in finished.network.traffic if (to, each["kind"]) == (site, "train")][-1]
    model = {name: tensor + 1 for name, tensor in message["request"]["message"]["model"].items()}
    finished.join(site)
    for change in ({"message": message["request"]["message"] | {"model": model}}, {"round_number": 1}):
        answer = finished.sites[site].answer(
            encode_message(message | {"request": message["request"] | change})
        )
        assert decode(answer).keys() == {"version", "failure"}
        assert decode(answer)["failure"] == "budget"
    assert len(ledger(finished, site)) == 2


@pytest.mark.slow
def test_the_budget_spans_runs_and_restarts(federation, tmp_path):
    federation.ask_for("north", epsilon=6.5)
    for name in ("first", "second"):
        federation.serve("fedavg", {"privacy.epsilon": 4}, rounds=1, out=tmp_path / name)
        federation.join("north")
    assert 5.5 < spent(federation) < 6.5
    with pytest.raises(InputError, match=r"north: the run gives less privacy"):
        federation.serve("fedavg", {"privacy.epsilon": 4}, rounds=1)
    with pytest.raises(InputError, match=r"has spent ε = 5\.\d+ of the 6\.5"):
        finish_site(federation.sites["north"])


@pytest.mark.slow
def test_a_site_whose_budget_ends_within_a_run_still_gets_its_model(federation):
    def lower_the_limit(site, message, answer):
        if (site, step_of(message)) == ("north", ("train", 1)):
            federation.ask_for("north", epsilon=6)
        return answer

    federation.network.tamper = lower_the_limit
    federation.serve("fedavg", PRIVATE, rounds=2, quorum=3)
    assert federation.absences() == [[], ["north"]]
    assert spent(federation) <= 6
    assert finish_site(federation.sites["north"]).summary["rounds"] == 2


@pytest.mark.slow
def test_a_restart_costs_no_budget_even_if_training_gives_other_bits(federation, monkeypatch):
    def crash_in_scoring(site, message):
        if step_of(message) == ("score", 1):
            raise CrashError
        return 0

    federation.network.delay = crash_in_scoring
    with pytest.raises(CrashError):
        federation.serve("fedavg", PRIVATE, rounds=2)
    federation.network.delay = lambda site, message: 0
    exact_sum = DifferentiallyPrivate.exact_sum
    monkeypatch.setattr(DifferentiallyPrivate, "exact_sum", lambda *given: (exact_sum(*given)[0] + 1, {}))
    federation.join("north")
    federation.serve("fedavg", PRIVATE, rounds=2, resume=True)
    assert (federation.absences(), len(ledger(federation))) == ([[], []], 2)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text('{"run": "a')])
def test_a_site_does_not_guess_at_a_lost_ledger(finished, federation, damage):
    damage(
        shutil.copytree(finished.folder / "north" / "privacy", federation.folder / "north" / "privacy")
        / "ledger.jsonl"
    )
    assert ask_north(federation, last_message(finished, "train"))["failure"] == "input"
    with pytest.raises(InputError, match="cannot tell how much of its privacy budget"):
        finish_site(federation.sites["north"])


@pytest.mark.parametrize(
    ("asked", "settings", "remedy"),
    [
        ({"epsilon": 8}, {}, "--set privacy.epsilon=8"),
        ({"epsilon": 8}, {"privacy.secure_aggregation": True}, "--set privacy.epsilon=8"),
        ({"epsilon": 4}, PRIVATE, "a smaller privacy.epsilon"),
        ({"epsilon": 8}, PRIVATE | {"privacy.delta": 1e-3}, "a smaller privacy.epsilon"),
        ({"epsilon": 8}, PRIVATE | {"privacy.unit": "clip"}, "--set privacy.unit=subject"),
        ({"epsilon": 8}, PRIVATE | {"data.target": "subject"}, 'add `target: "subject"`'),
        ({"epsilon": 8}, SHARED, "list them under privacy.peers"),
        ({"secure_aggregation": True}, PRIVATE, "--set privacy.secure_aggregation=true"),
    ],
)
def test_a_site_declines_a_weaker_run_and_sends_nothing(tmp_path, recordings, asked, settings, remedy):
    federation = Federation(tmp_path, recordings, ["north"])
    federation.ask_for("north", **asked)
    with pytest.raises(InputError, match="a run whose settings their site"):
        federation.serve("fedavg", settings)
    assert [answer.keys() for answer in federation.answers()] == [{"version", "failure"}]
    with pytest.raises(InputError, match=remedy):
        finish_site(federation.sites["north"])


@pytest.mark.parametrize(
    ("asked", "planned"),
    [({"epsilon": 8}, {"epsilon": None}), ({"min_contributors": 3}, {"min_contributors": 2})],
)
def test_a_plan_is_checked_whatever_was_said_at_enrolment(finished, federation, asked, planned):
    federation.ask_for("north", **asked)
    message = decode(encode_message(last_message(finished, "train")))
    message["plan"]["config"]["privacy"] |= planned
    assert ask_north(federation, message)["failure"] == "limits"


@pytest.mark.slow
def test_shared_noise_is_accepted_among_known_peers(federation):
    federation.ask_for("north", epsilon=8, peers=fingerprints(federation, ["ward9", "ward10"]))
    federation.serve("fedavg", SHARED, rounds=1)
    assert (federation.absences(), ledger(federation)[0]["noise_shares"]) == ([[]], 3)
    assert {key for answer in federation.answers(kind="score") for key in answer["reply"]} == {"state_digest"}


@pytest.mark.slow
def test_an_unknown_peer_does_not_count(federation):
    federation.ask_for("north", epsilon=8, peers=fingerprints(federation, ["ward9"]))
    federation.serve("fedavg", SHARED | {"privacy.min_contributors": 2}, rounds=1)
    assert ["reply" in answer for answer in federation.answers("north")].count(True) == 0
    with pytest.raises(InputError, match=r"a site 'ward10' whose key is not under privacy\.peers"):
        finish_site(federation.sites["north"])


@pytest.mark.slow
def test_a_site_can_ask_for_a_least_number_of_contributors(federation):
    federation.ask_for("north", min_contributors=3)
    with pytest.raises(InputError, match="only 2 of the 3 clients"):
        federation.serve("fedavg", {"federation.participation": 0.67})
    federation.network.delay = lambda site, message: (
        100 * ((site, step_of(message)) == ("ward9", ("train", 1)))
    )
    federation.serve("fedavg", rounds=1, quorum=1)
    assert (SavedRun(federation.out).config.privacy.min_contributors, federation.absences()) == (3, [[]])


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"epsilon": 0}, "between 0.01"),
        ({"peers": ["north"]}, "fingerprints"),
        ({"epsilom": 8}, "Did you mean"),
    ],
)
def test_a_fault_in_the_limits_is_named_at_the_start(federation, asked, cause):
    with pytest.raises(InputError, match=rf"site\.yaml: .*{cause}"):
        federation.ask_for("north", **asked)


@pytest.mark.slow
def test_the_coordinators_report_says_where_the_scores_are(federation):
    federation.serve("fedavg", PRIVATE | {"report": True}, rounds=1)
    page = (federation.out / "report.html").read_text()
    assert "Its scores stay at the sites" in page
    assert ">None<" not in page
    assert all(site in page for site in CLINICS)


def test_a_plan_cannot_start_from_a_model_on_the_sites_disk(finished, federation):
    """That may be the site's personal model, which all its clips have shaped without noise."""
    message = decode(encode_message(last_message(finished, "train")))
    message["plan"]["config"]["model"]["init_from"] = str(finished.site_run("north"))
    message["request"]["state"] = {}
    assert ask_north(federation, message).get("failure") == "refused"


def test_a_site_is_warned_of_a_split_that_depends_on_who_took_part(finished, recordings, tmp_path, caplog):
    federation, data = Federation(tmp_path, recordings, ["north"]), tmp_path / "unsplit"
    ask_north(federation, last_message(finished, "enrol"))
    assert "split column" not in caplog.text
    rows = (shutil.copytree(recordings / "north", data) / "clips.csv").read_text().splitlines()
    (data / "clips.csv").write_text("\n".join(row.rpartition(",")[0] for row in rows))
    federation.join("north", data=data)
    assert ask_north(federation, last_message(finished, "enrol"))["profile"]["split"] == "withheld"
    assert "split column" in caplog.text
