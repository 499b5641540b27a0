"""`serve` and `join` as real processes, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import psutil

from fedgraph.deploy.processes import free_ports
from fedgraph.deploy.provisioning.initialise import create_federation
from tests.conftest import ROOT
from tests.deploy.clinics import PLUGINS, SETTINGS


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
        super().__init__(folder)
        self.out, self._recordings = folder / "run", recordings
        proxy_port, self.superlink_port = free_ports(2)
        self.address = f"127.0.0.1:{proxy_port}"
        self.coordinator, _ = create_federation(folder, list(sites), self.address, self.superlink_port)

    def serve(self, method, *more):
        settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
        options = ["--method", method, "--threads", 1, "--backend", "reference", "--out", self.out]
        return self.start("serve", self.coordinator.path, *options, *settings, *more)

    def join(self, party, clinic=None, *more):
        settings = self.folder / party / "site.yaml"
        settings.write_text(settings.read_text().replace("plugins: []", f"plugins: {json.dumps(PLUGINS)}"))
        data = ["--dataset", "folder", "--data", self._recordings / (clinic or party), "--layout", "coco17"]
        return self.start("join", self.folder / party, *data, "--device", "cpu", *more)


def wait_until(condition, *running, seconds=500):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up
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
