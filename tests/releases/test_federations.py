"""The coordinators' and sites' folders of an earlier release still work."""

import json
import re
import shutil

import pytest

from fedgraph.deploy.provisioning.folders import SiteFolder
from tests.releases.stored import RELEASES, ROUNDS, SITES, unpack
from tests.releases.stored_federation import FINISHED, INTERRUPTED, party_probabilities, run_of, serve_sites


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def stored(request, tmp_path):
    unpack(request.param / "stored.tar.xz", tmp_path)  # for its clips
    return unpack(request.param / "federation.tar.xz", tmp_path)


def assert_predicts_as_recorded(stored, method):
    expected = json.loads((stored / "federation" / "probabilities.json").read_text())[method]
    found = party_probabilities(stored, method)
    assert found == {party: pytest.approx(each, abs=1e-4) for party, each in expected.items()}


def test_the_record_holds_no_private_key(stored):
    files = [path for path in (stored / "federation").rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if b"PRIVATE KEY" in path.read_bytes()] == []


def test_each_party_predicts_from_a_finished_run_as_it_did(stored):
    assert_predicts_as_recorded(stored, FINISHED)


def test_a_finished_run_is_extended_and_keeps_its_history(stored, cli):
    files = [run_of(stored, party, FINISHED) / "metrics.jsonl" for party in ("coordinator", *SITES)]
    files += [stored / "federation" / site / "sent.jsonl" for site in SITES]
    histories = {path: path.read_text() for path in files}
    results = serve_sites(stored, FINISHED, resume=True, rounds=ROUNDS + 1)
    assert [result.summary["rounds"] for result in results] == [ROUNDS + 1] * (1 + len(SITES))
    for path, history in histories.items():
        assert path.read_text().startswith(history), path
        assert path.read_text() != history, path
    for site in SITES:
        assert cli("federation", "verify-log", stored / "federation" / site).returncode == 0


def test_the_commands_of_daily_operation_open_each_folder(stored, cli):
    federation = stored / "federation"
    for party in ("coordinator", *SITES):
        assert (
            json.loads(cli("federation", "status", federation / party, "--json").stdout)["running"] is False
        )
    verdict = json.loads(cli("federation", "verify-log", federation / SITES[0], "--json").stdout)
    assert (verdict["lines"] > 0, verdict["faults"]) == (True, [])


def test_an_interrupted_run_ends_as_it_would_have(stored):
    coordinator, *_ = serve_sites(stored, INTERRUPTED, resume=True)
    assert coordinator.summary["resumed_from_round"] == ROUNDS - 1
    assert_predicts_as_recorded(stored, INTERRUPTED)


@pytest.mark.flower
def test_an_interrupted_run_ends_through_flower_and_the_stored_proxy_config(stored):
    from fedgraph.deploy.processes import free_ports
    from tests.deploy.commands import Commands, wait_until

    federation = stored / "federation"
    replace_keys(federation)
    replace_ports(federation, *free_ports(2))
    with Commands(federation) as commands:
        out = run_of(stored, "coordinator", INTERRUPTED)
        parties = [commands.start("serve", federation / "coordinator", "--resume", "--out", out)]
        data = ("--dataset", "folder", "--data", stored / "clips", "--device", "cpu")
        parties += [commands.start("join", federation / site, *data) for site in SITES]
        wait_until(lambda: parties[0].poll() is not None or any(party.poll() for party in parties))
        assert parties[0].poll() == 0
        assert [party.wait(300) for party in parties] == [0] * len(parties)
    assert_predicts_as_recorded(stored, INTERRUPTED)


def replace_keys(federation):
    """The record has no private keys, so make new ones, with their certificates and public keys."""
    from fedgraph.deploy.provisioning.credentials import issue_certificate
    from fedgraph.deploy.provisioning.initialise import make_key

    tls = federation / "coordinator" / "tls"
    issue_certificate(tls, "superlink", ["localhost", "127.0.0.1"], days=1)
    authority = issue_certificate(tls, "proxy", ["127.0.0.1"], days=1)
    for site in SITES:
        shutil.copy(make_key(SiteFolder(federation / site)), federation / "coordinator" / "keys")
        shutil.copyfile(authority, federation / site / "ca.crt")


def replace_ports(federation, proxy, superlink):
    ports = {"8443": str(proxy), "8444": str(superlink)}
    for path in [*federation.glob("*/*.yaml"), federation / "coordinator" / "nginx.conf"]:
        path.write_text(re.sub("844[34]", lambda found: ports[found[0]], path.read_text()))
