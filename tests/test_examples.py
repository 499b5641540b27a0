"""The examples that train on real clips, run as their docs say. Flower's servers listen on loopback."""

import os
import re
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack

import pytest

from fedgraph.deploy.processes import ChildProcess, free_ports
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples"
SECONDS = 400


def output_of(command, environment=None):
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def wait_until_listening(server, port):
    give_up = time.monotonic() + SECONDS
    while True:
        server.require_running()
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert time.monotonic() < give_up, server.output()
        time.sleep(0.2)


@pytest.mark.slow
def test_a_network_of_ones_own_learns_irds(real_data):
    script = EXAMPLES / "own_network.py"
    assert len(script.read_text().splitlines()) < 60
    output = output_of([sys.executable, script, real_data / "irds" / "SkeletonData.zip"])
    assert float(re.search(r"new people: ([\d.]+)%", output)[1]) > 75


def offline_environment(folder):
    """For Flower's own programs, which start each other by name."""
    return os.environ | {
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
        "FLWR_HOME": str(folder / "flwr"),
        "FLWR_LOG_LEVEL": "INFO",
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "no_proxy": "127.0.0.1",
        "OMP_NUM_THREADS": "1",
        "PYTHONUNBUFFERED": "1",
    }


@pytest.mark.flower
def test_a_stock_flower_app_learns_irds(real_data, tmp_path):
    environment = offline_environment(tmp_path)
    link_port, *node_ports = free_ports(3)
    address, local = f"127.0.0.1:{link_port}", ["--insecure", "--host", "127.0.0.1", "--port"]
    (tmp_path / "flwr").mkdir()
    (tmp_path / "flwr" / "config.toml").write_text(
        f'[superlink.loopback]\naddress = "{address}"\ninsecure = true\n'
    )
    with ExitStack() as stack:

        def start(name, *command):
            return stack.enter_context(ChildProcess(name, command, tmp_path / f"{name}.log", environment))

        link = start(
            "link", "flower-superlink", *local, link_port, "--disable-runtime-dependency-installation"
        )
        wait_until_listening(link, link_port)
        for share, port in enumerate(node_ports):
            options = ["--superlink", address, "--node-config", f"partition-id={share} num-partitions=2"]
            start(f"node{share}", "flower-supernode", *local, port, *options)
        settings = f"data='{real_data.resolve() / 'irds' / 'SkeletonData.zip'}' rounds=1"
        command = ["flwr", "run", EXAMPLES / "flower_app", "loopback", "--stream", "--run-config", settings]
        output = output_of(command, environment)
    assert "Received 2 results and 0 failures" in output, output
    untrained, trained = map(float, re.findall(r"Round \d: accuracy ([\d.]+)%", output))
    assert untrained < 35 < 60 < trained
