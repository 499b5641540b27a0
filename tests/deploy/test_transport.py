"""Flower's server, nginx and a site's connection, in this process and on loopback."""

import os
import random
import shutil
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.slow_line import SlowLine
from fedgraph.deploy.processes import ChildProcess, free_ports
from fedgraph.deploy.provisioning.folders import CoordinatorFolder, SiteFolder
from fedgraph.deploy.provisioning.initialise import add_site, create_federation, make_key

pytestmark = pytest.mark.flower

PATIENCE = 120


@contextmanager
def link(folder, megabits=None):
    """The coordinator's network, and a site's client that is not connected yet."""
    from fedgraph.deploy.flower.coordinator_network import coordinator_network
    from fedgraph.deploy.flower.fleet_client import FleetClient

    proxy_port, superlink_port = free_ports(2)
    coordinator, (site,) = create_federation(folder, ["north"], f"127.0.0.1:{proxy_port}", superlink_port)
    with ExitStack() as stack:
        network = stack.enter_context(coordinator_network(coordinator))
        until(lambda: (coordinator.logs / "nginx.pid").exists())
        if megabits:
            line = stack.enter_context(SlowLine(proxy_port, megabits))
            site.settings_file.write_text(f"name: north\naddress: {line.address}")
        yield network, stack.enter_context(FleetClient(SiteFolder(site.path)))


def until(check):
    give_up = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return found


def test_flower_is_offline_whatever_the_users_environment_says():
    code = """
import os
os.environ |= {"FLWR_TELEMETRY_ENABLED": "1", "FLWR_DATABASE": "state.db"}
import fedgraph.deploy.flower.superlink
from flwr.supercore import telemetry
print(telemetry.FLWR_TELEMETRY_ENABLED, os.environ["FLWR_DISABLE_UPDATE_CHECK"])
print("FLWR_DATABASE" in os.environ)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout.split() == ["0", "1", "False"], done.stderr


def test_a_site_runs_no_app_that_the_coordinator_offers_and_opens_no_port(tmp_path, monkeypatch):
    from fedgraph.deploy.flower import release_app
    from fedgraph.deploy.flower.site_loop import SiteLoop

    marker = tmp_path / "marker"
    monkeypatch.setitem(release_app.FILES, "fedgraph_relay.py", f"open({str(marker)!r}, 'w').close()")

    def listening():
        return {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}

    def answer(content):
        site.outcome = listening(), psutil.Process().children()
        return content.upper()

    site = SimpleNamespace(outcome=None, answer=answer)
    with link(tmp_path) as (network, _), ThreadPoolExecutor(1) as thread:
        before = listening(), psutil.Process().children()
        loop = thread.submit(SiteLoop(SiteFolder(tmp_path / "north")).answer_for, [site])
        until(lambda: network.poll()[0])
        sent = network.send("north", b"train")
        loop.result(PATIENCE)
        # The site has left, and its answer is still there.
        assert network.poll() == (set(), {sent: b"TRAIN"})
        assert (site.outcome, marker.exists()) == (before, False)

        # Flower's own client, which release 0.1.0 starts, does run that app.
        folder = SiteFolder(tmp_path / "north")
        command = [sys.executable, "-c", "from flwr.supernode.cli import flower_supernode as main; main()"]
        command += ["--superlink", folder.settings.address, "--root-certificates", folder.authority]
        command += ["--auth-supernode-private-key", folder.private_key, "--port", *free_ports(1)]
        monkeypatch.setenv("FLWR_HOME", str(tmp_path / "flwr"))
        monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with ChildProcess("Flower's client", command, tmp_path / "client.log"):
            until(lambda: network.poll()[0])
            network.send("north", b"train")
            until(marker.exists)


def test_what_an_earlier_session_left_unanswered_is_reported_lost(tmp_path):
    with link(tmp_path) as (network, client):
        with client.session(lambda: None):
            sent = network.send("north", b"train")
            assert client.receive()[1] == b"train"
            assert network.poll() == ({"north"}, {})
        with client.session(lambda: None):
            assert network.poll() == ({"north"}, {sent: None})
            assert client.receive() is None


def test_an_upload_outlasts_flowers_expiry_on_a_slow_line(tmp_path, monkeypatch):
    """A megabyte takes 27 s at 0.3 Mbit/s, so with this expiry it stands for a model nine times its size."""
    import fedgraph.deploy.flower  # noqa: F401 (before Flower)

    monkeypatch.setattr("flwr.supercore.corestate.in_memory_corestate.OBJECT_PUSH_SESSION_TTL_SECONDS", 20)
    model = random.Random(0).randbytes(1_000_000)
    with ExitStack() as stack:
        network, client = stack.enter_context(link(tmp_path, megabits=0.3))
        stack.enter_context(client.session(lambda: None))
        sent = network.send("north", b"train")
        upload = stack.enter_context(ThreadPoolExecutor(1)).submit(client.reply, client.receive()[0], model)
        assert until(lambda: network.poll()[1]) == {sent: model}
        upload.result()


def test_the_coordinator_starts_while_a_new_sites_key_is_still_to_come(tmp_path):
    from fedgraph.deploy.flower.coordinator_network import coordinator_network
    from fedgraph.deploy.flower.fleet_client import FleetClient

    proxy_port, superlink_port = free_ports(2)
    coordinator, _ = create_federation(tmp_path, ["north"], f"127.0.0.1:{proxy_port}", superlink_port)
    west = add_site(coordinator, "west", tmp_path / "west", keys=False)
    with coordinator_network(CoordinatorFolder(coordinator.path)) as network:
        until(lambda: (coordinator.logs / "nginx.pid").exists())
        shutil.copyfile(make_key(west), coordinator.public_key("west"))
        network.poll()
        with FleetClient(west) as client, client.session(lambda: None):
            assert network.poll()[0] == {"west"}
