"""Flower and nginx themselves. Every server here is one that the test starts on loopback."""

import json
import shutil
from contextlib import suppress

import psutil
import pytest
import requests

from fedgraph.deploy.provisioning.folders import SiteFolder
from tests.deploy.clinics import CLINICS, SECRET, lines_of, simulate
from tests.deploy.commands import Deployment, kill, wait_until
from tests.deploy.hospital import as_arguments, hospital_certificate

pytestmark = pytest.mark.flower


def post(address, path, authority):
    with requests.Session() as session:
        session.trust_env = False
        request = session.prepare_request(requests.Request("POST", f"https://{address}/"))
        request.url = f"https://{address}{path}"
        request.headers["content-type"] = "application/protobuf"
        return session.send(request, verify=str(authority), timeout=60).status_code


def accepts_connections(deployment):
    with suppress(requests.ConnectionError):
        return post(deployment.address, "/", deployment.folder / "north" / "ca.crt")
    return False


@pytest.fixture(scope="class")
def waiting(tmp_path_factory, recordings):
    """A coordinator that waits for its one site."""
    with Deployment(tmp_path_factory.mktemp("a federation"), recordings, ["north"]) as deployment:
        deployment.server = deployment.serve("fedavg")
        wait_until(lambda: accepts_connections(deployment), deployment.server)
        yield deployment


class TestWhatIsRefused:
    def copy_of_north(self, waiting, name):
        return SiteFolder(shutil.copytree(waiting.folder / "north", waiting.folder / name))

    def assert_refused(self, waiting, party, cause):
        site = waiting.join(party.path.name, "north")
        wait_until(lambda: site.poll() is not None, waiting.server)
        assert site.returncode == 2
        assert cause in waiting.output(party.path.name)
        assert not party.sent_log.exists()
        assert "is here" not in waiting.output("coordinator")

    def test_an_unregistered_key(self, waiting):
        from fedgraph.deploy.provisioning.initialise import make_key

        unregistered = self.copy_of_north(waiting, "unregistered")
        unregistered.private_key.unlink()
        make_key(unregistered)
        self.assert_refused(waiting, unregistered, "The coordinator refuses the key")

    def test_a_wrong_certificate(self, waiting, tmp_path):
        from fedgraph.deploy.provisioning.credentials import issue_certificate

        wrong_ca = self.copy_of_north(waiting, "wrong_ca")
        shutil.copyfile(issue_certificate(tmp_path, "proxy", ["127.0.0.1"], days=1), wrong_ca.authority)
        self.assert_refused(waiting, wrong_ca, f"The certificate of {waiting.address} is refused")

    def test_any_request_but_a_sites_own_at_the_proxy_or_on_loopback(self, waiting):
        for address, authority, escaping in (
            (waiting.address, waiting.folder / "north" / "ca.crt", 403),
            (f"127.0.0.1:{waiting.superlink_port}", waiting.coordinator.tls / "superlink-ca.crt", 404),
        ):
            for path in (
                "/v1/control/list-runs",
                "/v1/control/start-run",
                "/v1/control/register-node",
                "/v1/runtime/acquire-task",
                "/docs",
            ):
                assert post(address, path, authority) == 403
            assert post(address, "/v1/fleet/..%2Fcontrol%2Flist-runs", authority) == escaping
            # A fleet route is passed on, and the SuperLink wants a signature.
            assert post(address, "/v1/fleet/pull-messages", authority) == 401

    def test_the_coordinator_is_on_loopback(self, waiting):
        server = psutil.Process(waiting.server.pid)
        sockets = [each for process in (server, *server.children(True)) for each in process.net_connections()]
        assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}


def test_cf_stgat_ends_as_simulated_though_a_site_and_the_coordinator_are_killed(tmp_path, recordings):
    with Deployment(tmp_path, recordings, CLINICS) as deployment:
        recipe = ("cf-stgat", "--rounds", 2, "--quorum", 3, "--deadline", 60, "--set=method.interval=2")
        server, sites = deployment.serve(*recipe), {name: deployment.join(name) for name in CLINICS}

        wait_until(lambda: "Round 1/2" in deployment.output("north"), server, *sites.values())
        kill(sites["north"])
        sites["north"] = deployment.join("north")
        wait_until(lambda: "Round 2/2" in deployment.output("north"), server, *sites.values())
        kill(server)
        server = deployment.serve(*recipe, "--resume")
        wait_until(lambda: server.poll() is not None or any(site.poll() for site in sites.values()))
        assert server.poll() == 0
        assert [site.wait(300) for site in sites.values()] == [0] * len(sites)

    summary = json.loads((deployment.out / "summary.json").read_text())
    simulated = simulate(recordings, tmp_path / "simulation", "cf-stgat", model="stgat", rounds=2)
    assert summary["resumed_from_round"] == 1
    assert summary["model_digest"] == simulated.summary["model_digest"]
    central = [path for top in (deployment.out, deployment.coordinator.path) for path in top.rglob("*")]
    assert not any(SECRET.encode() in path.read_bytes() for path in central if path.is_file())


def test_the_others_go_on_when_a_site_leaves(tmp_path, recordings, cli):
    with Deployment(tmp_path, recordings, ["north", "ward9"]) as deployment:
        server = deployment.serve("apfl", "--rounds", 2, "--quorum", 1, "--deadline", 45)
        north, ward9 = deployment.join("north"), deployment.join("ward9")
        wait_until(lambda: "Round 1/2" in deployment.output("north"), server, north, ward9)
        kill(north)
        assert server.wait(300) == 0
        assert ward9.wait(300) == 0
    assert lines_of(deployment.out / "metrics.jsonl")[1]["absent"] == ["north"]
    (run,) = SiteFolder(tmp_path / "ward9").runs.iterdir()
    assert cli("predict", run, recordings / "ward9" / f"{SECRET}-0.npy").returncode == 0


def test_two_sites_share_the_noise_of_a_secure_sum(tmp_path, recordings):
    from fedgraph.deploy.provisioning.credentials import key_fingerprint

    with Deployment(tmp_path, recordings, ["north", "ward9"]) as deployment:
        for path, old, new in (
            (deployment.coordinator.settings_file, "classes: []", "classes: [clap, sit, wave]"),
            (tmp_path / "north" / "site.yaml", "epsilon: null", "epsilon: 8"),
            (
                tmp_path / "north" / "site.yaml",
                "peers:\n",
                f"peers:\n  - {key_fingerprint(tmp_path / 'ward9' / 'site.key')}\n",
            ),
        ):
            path.write_text(path.read_text().replace(old, new))
        privacy = [
            f"--set=privacy.{each}" for each in ("epsilon=8", "secure_aggregation=true", "min_contributors=2")
        ]
        parties = [
            deployment.serve("fedavg", "--rounds", 1, *privacy),
            *map(deployment.join, ("north", "ward9")),
        ]
        wait_until(lambda: parties[0].poll() is not None or any(party.poll() for party in parties))
        assert [party.wait(300) for party in parties] == [0] * len(parties)
    assert [line["kind"] for line in lines_of(deployment.out / "exchanges.jsonl")] == [
        "keys",
        "train",
        "reveal",
        "score",
    ]
    assert lines_of(deployment.out / "metrics.jsonl")[0]["absent"] == []
    assert "ε = 8.00 of 8 is spent" in deployment.output("north")


def test_a_site_stays_up_through_two_runs_a_new_site_and_a_hospitals_certificate(tmp_path, recordings, cli):
    def status(party):
        return json.loads(cli("federation", "status", tmp_path / party, "--json").stdout)

    with Deployment(tmp_path, recordings, ["ward10"]) as deployment:
        coordinator, staying = deployment.coordinator.path, deployment.join("ward10", None, "--stay")
        server = deployment.serve("fedavg", "--rounds", 1000)
        wait_until(lambda: "Round 1/" in deployment.output("ward10"), server, staying)
        own = hospital_certificate(tmp_path / "own", days=20)
        assert cli("federation", "renew", coordinator, *as_arguments(own)).returncode == 0
        wait_until(lambda: "nginx has it" in deployment.output("coordinator"), server, staying)

        assert cli("federation", "add-site", coordinator, "east").returncode == 0
        assert (tmp_path / "east" / "ca.crt").read_bytes() == own["--root"].read_bytes()
        east = deployment.join("east", "ward10")
        wait_until(lambda: ", training loss" in deployment.output("east"), server, staying, east)
        wait_until(
            lambda: all(site["connected"] and site["in_run"] for site in status("coordinator")["sites"])
        )
        assert status("east")["coordinator"]["connected"]
        for party in ("coordinator", "east"):
            assert status(party)["certificate"]["days_left"] == 19
            assert "in 19 days" in deployment.output(party)
        for process in (east, server):
            process.terminate()
            assert process.wait(60) == 1

        settings = deployment.coordinator.settings_file
        settings.write_text(settings.read_text().replace(', "east"', ""))
        for number in (1, 2):
            deployment.out = tmp_path / f"run-{number}"
            server = deployment.serve("fedavg", "--rounds", 1)
            assert server.wait(300) == 0
        wait_until(lambda: deployment.output("ward10").count("Staying up") == 2, staying)
        staying.terminate()
        assert staying.wait(60) == 0
    assert status("ward10")["run"]["finished"]
    assert cli("federation", "verify-log", tmp_path / "ward10").returncode == 0
