"""Flower and nginx themselves. Every server here is one that the test starts on loopback."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
import requests

from fedgraph.deploy.flower.processes import OFFLINE, ChildProcess, flower_environment, free_ports
from fedgraph.deploy.provisioning.folders import SiteFolder
from tests.deploy.clinics import CLINICS, SECRET, SETTINGS, lines_of, simulate

pytestmark = pytest.mark.flower

ROOT = Path(__file__).resolve().parents[2]


class Commands(ExitStack):
    """Starts `serve` and `join`, each with a log in `folder`, and kills them at the end."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def output(self, party):
        return (self.folder / f"{party}.log").read_text()

    def start(self, verb, party, *options):
        command = [sys.executable, "-m", "fedgraph", "federation", verb, *map(str, (party, *options))]
        with (self.folder / f"{party.name}.log").open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=ROOT)
        self.callback(lambda: print(self.output(party.name)))  # pytest shows it if the test fails
        self.callback(kill, process)
        return process


class Deployment(Commands):
    """The folders of `federation init`, and the commands that were started from them."""

    def __init__(self, folder, recordings, sites):
        from fedgraph.deploy.provisioning.initialise import create_federation

        super().__init__(folder)
        self.out, self._recordings = folder / "run", recordings
        proxy_port, self.superlink_port = free_ports(2)
        self.address = f"127.0.0.1:{proxy_port}"
        self.coordinator, _ = create_federation(folder, list(sites), self.address, self.superlink_port)

    def serve(self, method, *more):
        settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
        options = ["--method", method, "--threads", 1, "--backend", "reference", "--out", self.out]
        return self.start("serve", self.coordinator.path, *options, *settings, *more)

    def join(self, party, clinic=None):
        data = ["--dataset", "folder", "--data", self._recordings / (clinic or party), "--layout", "coco17"]
        return self.start("join", self.folder / party, *data, "--device", "cpu")


def wait_until(condition, *running):
    while not condition():
        assert all(process.poll() is None for process in running)
        time.sleep(0.1)


def kill(process):
    """Kill one command outright, and check that all its child processes end too."""
    started = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.kill()
    process.wait()
    give_up = time.monotonic() + 60
    wait_until(lambda: not any(map(is_alive, started)) or time.monotonic() > give_up)
    assert not list(filter(is_alive, started))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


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

        # The SuperNode checks for itself too, so a server that changes after `join` looked gains nothing.
        command = ["flower-supernode", "--superlink", waiting.address, "--port", *free_ports(1)]
        command += [
            "--root-certificates",
            wrong_ca.authority,
            "--auth-supernode-private-key",
            wrong_ca.private_key,
        ]
        with ChildProcess("SuperNode", command, tmp_path / "node.log", flower_environment(tmp_path)) as node:
            wait_until(lambda: node.exit_code is not None)
        assert (node.exit_code, "CERTIFICATE_VERIFY_FAILED" in node.output()) == (1, True)

    def test_a_superlink_with_no_proxy_in_front(self, waiting):
        direct = self.copy_of_north(waiting, "direct")
        direct.settings_file.write_text(f"name: north\naddress: 127.0.0.1:{waiting.superlink_port}")
        shutil.copyfile(waiting.coordinator.tls / "superlink-ca.crt", direct.authority)
        self.assert_refused(waiting, direct, "passes more than the fleet routes")

    def test_a_control_request_through_the_proxy(self, waiting):
        superlink = f"127.0.0.1:{waiting.superlink_port}"
        assert post(superlink, "/v1/control/list-runs", waiting.coordinator.tls / "superlink-ca.crt") == 200
        authority = waiting.folder / "north" / "ca.crt"
        for path in (
            "/v1/control/list-runs",
            "/v1/control/start-run",
            "/v1/control/register-node",
            "/v1/runtime/acquire-task",
            "/v1/fleet/..%2Fcontrol%2Flist-runs",
            "/docs",
        ):
            assert post(waiting.address, path, authority) == 403
        # A fleet route is passed on, and the SuperLink wants a signature.
        assert post(waiting.address, "/v1/fleet/pull-messages", authority) == 401

    def test_flower_is_offline_and_on_loopback(self, waiting):
        started = psutil.Process(waiting.server.pid).children(recursive=True)
        flowers = [each for each in started if "flower-" in " ".join(each.cmdline())]
        assert flowers
        for process in flowers:
            assert process.environ().items() >= OFFLINE.items()
            assert "--allow-runtime-dependency-installation" not in process.cmdline()
        sockets = [each for process in started for each in process.net_connections()]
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
        assert [site.wait() for site in sites.values()] == [0] * len(sites)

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
        assert server.wait() == 0
        assert ward9.wait() == 0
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
