"""A site's side: a SuperNode that connects outwards, and is started again whenever it stops."""

import socket
import sys
import time
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from fedgraph.console import log
from fedgraph.deploy.flower import relay_socket
from fedgraph.deploy.flower.processes import ChildProcess, flower_environment, free_ports
from fedgraph.deploy.provisioning.folders import LOOPBACK, SiteFolder, is_loopback, split_address
from fedgraph.deploy.site.handler import Site
from fedgraph.errors import InputError

# A SuperNode reports its state only through its log. Flower is pinned to one minor release.
_ACCEPTED, _DELIVERED = "SuperNode ID:", "Sent successfully"
# It logs the second after a 401, which is the answer to a request signed with a wrong clock.
_NOT_ACCEPTED = ("Failed to initialize the connection", "terminated gracefully")

_POLL_SECONDS = 0.2
_RETRY_SECONDS = 2
_LAST_ANSWER_SECONDS = 120
# The SuperLink drops an answer whose node disconnects before the coordinator has pulled it.
_PULL_SECONDS = 5
# A coordinator that runs its own proxy is reachable a little before its keys are registered.
_REFUSAL_SECONDS = 20
# After a power cut the SuperLink refuses a site's key for a minute, until the old connection times out.
_REFUSAL_SECONDS_ONCE_ACCEPTED = 150


def answer_coordinator(folder: SiteFolder, site: Site) -> None:
    """Answer the coordinator's messages until `site` has an outcome, and reconnect after any outage."""
    accepted_marker = folder.logs / ".accepted"
    refused_since = None
    with TemporaryDirectory(prefix="fedgraph-") as scratch:
        environment = flower_environment(Path(scratch))
        with relay_socket.listen(environment) as listener:
            while site.outcome is None:
                if _await_proxy(folder):
                    refused_since = None
                with _start_supernode(folder, environment) as node:
                    if _relay(listener, node, site, accepted_marker):
                        refused_since = None
                        continue
                if not any(sign in node.output() for sign in _NOT_ACCEPTED):
                    raise node.failure()
                limit = _REFUSAL_SECONDS_ONCE_ACCEPTED if accepted_marker.exists() else _REFUSAL_SECONDS
                if refused_since is None:
                    refused_since = time.monotonic()
                    log.warning("The coordinator does not accept this site's key. Trying again.")
                elif time.monotonic() - refused_since > limit:
                    raise _refusal(folder)
                time.sleep(_RETRY_SECONDS)


def _relay(listener: socket.socket, node: ChildProcess, site: Site, accepted_marker: Path) -> bool:
    """Serve until the node stops or the site's last answer has left. Return whether it was ever accepted."""
    accepted = False
    while node.exit_code is None:
        if _ACCEPTED in node.new_lines():
            accepted = True
            accepted_marker.touch()
            log.info("Connected to the coordinator.")
        if (relay := relay_socket.accept(listener, _POLL_SECONDS)) is None:
            continue
        with relay:
            try:
                message = relay.recv_bytes()
            except (EOFError, OSError):
                continue
            answer = site.answer(message)
            if site.outcome is not None:
                # An earlier answer's delivery must not count as the last one's.
                node.new_lines()
            # If the node went away meanwhile, the coordinator asks again.
            with suppress(OSError):
                relay.send_bytes(answer)
        if site.outcome is not None:
            _await_last_pull(node)
            return True
    if accepted := accepted or _ACCEPTED in node.output():
        log.warning("Lost the coordinator. Connecting again.")
    return accepted


def _await_last_pull(node: ChildProcess) -> None:
    """Wait until the last answer has left and the coordinator has had time to pull it, or the node stops."""
    stop_at = time.monotonic() + _LAST_ANSWER_SECONDS
    while node.exit_code is None:
        if _DELIVERED in node.new_lines():
            stop_at = time.monotonic() + _PULL_SECONDS
        if time.monotonic() > stop_at:
            return
        time.sleep(_POLL_SECONDS)


def _await_proxy(folder: SiteFolder) -> bool:
    """Wait until the right server answers, and return whether that took more than one try."""
    address, waited = folder.settings.address, False
    with requests.Session() as session:
        session.trust_env = not is_loopback(split_address(address, folder.settings_file)[0])
        while True:
            try:
                url, authority = f"https://{address}/health", str(folder.authority)
                status = session.get(url, verify=authority, timeout=10, allow_redirects=False).status_code
            except requests.RequestException as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise _wrong_certificate(folder, error) from None
                if not waited:
                    log.info("Waiting for the coordinator at %s.", address)
                waited = True
                time.sleep(_RETRY_SECONDS)
                continue
            if status == HTTPStatus.OK:
                raise InputError(
                    f"{address} passes more than the fleet routes, so anyone who reaches it could run code "
                    "at this site. Ask the coordinator to put the proxy from `federation init` in front."
                )
            return waited


def _start_supernode(folder: SiteFolder, environment: dict[str, str]) -> ChildProcess:
    command = [
        *(sys.executable, "-P", "-m", f"{__package__}.run_supernode"),
        *("--superlink", folder.settings.address),
        *("--root-certificates", folder.authority.absolute()),
        *("--auth-supernode-private-key", folder.private_key.absolute()),
        *("--host", LOOPBACK, "--port", *free_ports(1)),
    ]
    return ChildProcess("The SuperNode", command, folder.logs / "supernode.log", environment)


def _wrong_certificate(folder: SiteFolder, error: Exception) -> InputError:
    cause = str(error).partition("certificate verify failed: ")[2].partition(" (_ssl")[0].rstrip(".")
    return InputError(
        f"The certificate of {folder.settings.address} is refused ({cause}), so nothing was sent. Check the "
        f"address in {folder.settings_file}, and ask the coordinator for its current {folder.authority.name}."
    )


def _refusal(folder: SiteFolder) -> InputError:
    return InputError(
        f"The coordinator refuses the key {folder.private_key}. Send it {folder.public_key.name}, which "
        "it reads from its keys folder when `serve` starts. A key is also refused while it is connected from "
        "elsewhere, or if this machine's clock is 5 s ahead of the coordinator's or 5 minutes behind."
    )
