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
from fedgraph.deploy.flower import pipe
from fedgraph.deploy.flower.processes import Child, flower_environment, free_ports
from fedgraph.deploy.provisioning.folders import LOOPBACK, SiteHome, is_loopback, split_address
from fedgraph.deploy.site.handler import Site
from fedgraph.errors import InputError

# A SuperNode tells how it is doing only through its log. Flower is pinned to one minor release.
_ACCEPTED, _DELIVERED = "SuperNode ID:", "Sent successfully"
# The second is how it takes a 401, which a request signed at the wrong time gets.
_NOT_ACCEPTED = ("Failed to initialize the connection", "terminated gracefully")

_RETRY_SECONDS = 2
_LAST_ANSWER_SECONDS = 120
# A coordinator that runs its own proxy is reachable a little before its keys are registered.
_PATIENCE_SECONDS = 20
# After a power cut the SuperLink refuses a site's key for a minute, until the old connection times out.
_PATIENCE_ONCE_ACCEPTED = 150


def attend(home: SiteHome, site: Site) -> None:
    """Answer the coordinator's letters until `site` has its ending. Any outage is waited out."""
    known_marker = home.logs / ".accepted"
    refused_since = None
    with TemporaryDirectory(prefix="fedgraph-") as scratch:
        environment = flower_environment(Path(scratch))
        with pipe.listen(environment) as listener:
            while site.ending is None:
                if _await_proxy(home):
                    refused_since = None
                with _start_supernode(home, environment) as node:
                    if _relay(listener, node, site, known_marker):
                        refused_since = None
                        continue
                if not any(sign in node.output() for sign in _NOT_ACCEPTED):
                    raise node.failure()
                patience = _PATIENCE_ONCE_ACCEPTED if known_marker.exists() else _PATIENCE_SECONDS
                if refused_since is None:
                    refused_since = time.monotonic()
                    log.warning("The coordinator does not accept this site's key. Trying again.")
                elif time.monotonic() - refused_since > patience:
                    raise _refusal(home)
                time.sleep(_RETRY_SECONDS)


def _relay(listener: socket.socket, node: Child, site: Site, known_marker: Path) -> bool:
    """Serve until the node stops or the site's last answer has left. Return whether it was ever accepted."""
    accepted, leave_by = False, None
    while node.exit_code is None:
        lines = node.new_lines()
        if _ACCEPTED in lines:
            accepted = True
            known_marker.touch()
            log.info("Connected to the coordinator.")
        if leave_by is not None and (_DELIVERED in lines or time.monotonic() > leave_by):
            return True
        if (relay := pipe.accept(listener, 0.2)) is None:
            continue
        with relay:
            try:
                letter = relay.recv_bytes()
            except (EOFError, OSError):
                continue
            answer = site.answer(letter)
            if site.ending is not None:
                node.new_lines()
                leave_by = time.monotonic() + _LAST_ANSWER_SECONDS
            # If the node went away meanwhile, the coordinator asks again.
            with suppress(OSError):
                relay.send_bytes(answer)
    if accepted := accepted or _ACCEPTED in node.output():
        log.warning("Lost the coordinator. Connecting again.")
    return accepted


def _await_proxy(home: SiteHome) -> bool:
    """Wait until the right server answers, and return whether that took more than one try."""
    address, waited = home.settings.address, False
    with requests.Session() as session:
        session.trust_env = not is_loopback(split_address(address, home.settings_file)[0])
        while True:
            try:
                url, authority = f"https://{address}/health", str(home.authority)
                status = session.get(url, verify=authority, timeout=10, allow_redirects=False).status_code
            except requests.RequestException as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise _wrong_certificate(home, error) from None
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


def _start_supernode(home: SiteHome, environment: dict[str, str]) -> Child:
    command = [
        *(sys.executable, "-P", "-m", f"{__package__}.run_supernode"),
        *("--superlink", home.settings.address),
        *("--root-certificates", home.authority.absolute()),
        *("--auth-supernode-private-key", home.private_key.absolute()),
        *("--host", LOOPBACK, "--port", *free_ports(1)),
    ]
    return Child("The SuperNode", command, home.logs / "supernode.log", environment)


def _wrong_certificate(home: SiteHome, error: Exception) -> InputError:
    cause = str(error).partition("certificate verify failed: ")[2].partition(" (_ssl")[0].rstrip(".")
    return InputError(
        f"The certificate of {home.settings.address} is refused ({cause}), so nothing was sent. Check the "
        f"address in {home.settings_file}, and ask the coordinator for its current {home.authority.name}."
    )


def _refusal(home: SiteHome) -> InputError:
    return InputError(
        f"The coordinator refuses the key {home.private_key}. Send it {home.public_key.name}, which it reads "
        "from its keys folder when `serve` starts. A key is also refused while it is connected from "
        "elsewhere, or if this machine's clock is 5 s ahead of the coordinator's or 5 minutes behind."
    )
