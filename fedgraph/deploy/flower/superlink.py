"""The coordinator's side: a SuperLink on loopback, the app that relays, and the proxy in front."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from fedgraph.deploy.flower import relay_socket
from fedgraph.deploy.flower.processes import ChildProcess, flower_environment
from fedgraph.deploy.provisioning.credentials import read_public_key
from fedgraph.deploy.provisioning.folders import LOOPBACK, CoordinatorFolder
from fedgraph.errors import InputError, RunError

Found = TypeVar("Found")

_START_SECONDS = 300
_PORT_WAIT_SECONDS = 12
_CONNECTION = "fedgraph"
_APP_FILES = {
    "pyproject.toml": """\
[project]
name = "fedgraph-relay"
version = "1.0.0"
description = "Passes messages between fedgraph's coordinator and its sites"
license = "MIT"

[tool.flwr.app]
publisher = "fedgraph"

[tool.flwr.app.components]
serverapp = "fedgraph_relay:server_app"
clientapp = "fedgraph_relay:client_app"
""",
    "fedgraph_relay.py": """\
from fedgraph.sites.flower import relays

server_app = relays.server_app
client_app = relays.client_app
""",
}


class SuperLinkNetwork:
    """The `Network` whose other end is `relay_for_coordinator`."""

    def __init__(self, relay: Connection, nodes: Mapping[str, int], children: Sequence[ChildProcess]) -> None:
        self._relay, self._nodes, self._children = relay, nodes, children

    def send(self, site: str, message: bytes) -> str:
        with self._explaining_failure():
            self._relay.send_bytes(json.dumps(self._nodes[site]).encode())
            self._relay.send_bytes(message)
            return self._receive().decode()

    def poll(self) -> tuple[set[str], dict[str, bytes | None]]:
        with self._explaining_failure():
            self._relay.send_bytes(b"null")
            status = json.loads(self._receive())
            answers = dict.fromkeys(status["lost"]) | {key: self._receive() for key in status["answered"]}
        return {site for site, node in self._nodes.items() if node in status["online"]}, answers

    def _receive(self) -> bytes:
        while True:
            for child in self._children:
                child.require_running()
            if self._relay.poll(1):
                return self._relay.recv_bytes()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, RunError) as error:
            cause = error if isinstance(error, RunError) else "Flower's ServerApp stopped."
            raise RunError(f"{cause}\nFinished rounds are safe. Repeat the command with --resume.") from error


@contextmanager
def superlink_network(folder: CoordinatorFolder) -> Iterator[SuperLinkNetwork]:
    """Start the servers. The SuperLink keeps nothing on disk, since a run resumes from our checkpoints."""
    settings = folder.settings
    _check_keys(folder)
    nginx = _find_nginx() if settings.start_proxy else None
    with ExitStack() as stack:
        stack.enter_context(folder.locked())
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="fedgraph-")))
        environment = flower_environment(scratch)
        listener = stack.enter_context(relay_socket.listen(environment))
        _write_flower_files(folder, scratch, Path(environment["FLWR_HOME"]))
        superlink = stack.enter_context(_start_superlink(folder, environment))
        _wait_for(superlink, lambda: _is_open(settings.superlink_port))
        nodes = {
            site: int(
                _flwr(environment, "supernode", "register", folder.public_key(site).absolute())["node-id"]
            )
            for site in settings.sites
        }
        _flwr(environment, "run", scratch / "app")
        relay = stack.enter_context(_wait_for(superlink, lambda: relay_socket.accept(listener, 0.1)))
        children = [superlink]
        # Last, so that no site is refused because its key is not registered yet.
        if nginx is not None:
            command = [nginx, "-p", folder.path.absolute(), "-c", folder.proxy_config.name, "-e", "stderr"]
            children.append(stack.enter_context(ChildProcess("nginx", command, folder.logs / "nginx.log")))
        yield SuperLinkNetwork(relay, nodes, children)


def _check_keys(folder: CoordinatorFolder) -> None:
    owners: dict[bytes, str] = {}
    for site in folder.settings.sites:
        owner = owners.setdefault(read_public_key(folder.public_key(site)), site)
        if owner != site:
            raise InputError(
                f"{folder.public_key(site)} is the key of '{owner}' too. Give each site a key of its own."
            )


def _find_nginx() -> str:
    # Debian installs it outside an ordinary user's PATH.
    found = shutil.which("nginx", path=os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"]))
    if found is None:
        raise InputError(
            "nginx is not installed, and only a proxy keeps the SuperLink's control routes closed. Install "
            "it (Debian's nginx-light, or conda-forge's nginx), or run your own and set start_proxy: false."
        )
    return found


def _write_flower_files(folder: CoordinatorFolder, scratch: Path, flwr_folder: Path) -> None:
    flwr_folder.mkdir()
    authority = json.dumps(str((folder.tls / "superlink-ca.crt").absolute()), ensure_ascii=False)
    (flwr_folder / "config.toml").write_text(
        f'[superlink.{_CONNECTION}]\naddress = "{LOOPBACK}:{folder.settings.superlink_port}"\n'
        f"root-certificates = {authority}\n",
        encoding="utf-8",
    )
    (scratch / "app").mkdir()
    for name, text in _APP_FILES.items():
        (scratch / "app" / name).write_text(text, encoding="utf-8")


def _start_superlink(folder: CoordinatorFolder, environment: dict[str, str]) -> ChildProcess:
    port, tls = folder.settings.superlink_port, folder.tls.absolute()
    # The SuperLink of a killed coordinator takes a moment to stop.
    give_up = time.monotonic() + _PORT_WAIT_SECONDS
    while not _can_bind(port):
        if time.monotonic() > give_up:
            raise InputError(
                f"Port {port} is in use. Stop what uses it, or change it in {folder.settings_file} "
                f"and in {folder.proxy_config}."
            )
        time.sleep(0.2)
    command = [
        *("flower-superlink", "--host", LOOPBACK, "--port", port),
        *("--ssl-ca-certfile", tls / "superlink-ca.crt"),
        *("--ssl-certfile", tls / "superlink.crt", "--ssl-keyfile", tls / "superlink.key"),
        *("--enable-supernode-auth", "--disable-runtime-dependency-installation"),
    ]
    # At the usual level it logs every poll.
    quiet = environment | {"FLWR_LOG_LEVEL": "WARNING"}
    return ChildProcess("The SuperLink", command, folder.logs / "superlink.log", quiet)


def _flwr(environment: dict[str, str], *arguments: object) -> Any:
    command = ["flwr", *map(str, arguments), _CONNECTION, "--format", "json"]
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RunError(
            f"`{' '.join(command)}` had no answer in {_START_SECONDS} s. See logs/superlink.log."
        ) from None
    try:
        result = json.loads(done.stdout)
    except ValueError:
        result = {}
    if not result.get("success"):
        raise RunError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}".strip())
    return result


def _wait_for(superlink: ChildProcess, check: Callable[[], Found | None]) -> Found:
    give_up = time.monotonic() + _START_SECONDS
    while not (found := check()):
        superlink.require_running()
        if time.monotonic() > give_up:
            raise RunError(f"The SuperLink did not start in {_START_SECONDS} s. See logs/superlink.log.")
        time.sleep(0.1)
    return found


def _can_bind(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
