"""The coordinator's servers, kept in step with its folder while `serve` runs."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fedgraph.console import log
from fedgraph.deploy.coordinator.proxy import Proxy
from fedgraph.deploy.flower.network import FleetNetwork
from fedgraph.deploy.flower.superlink import superlink
from fedgraph.deploy.provisioning.certificates import ExpiryWarning, ProxyCertificate
from fedgraph.deploy.provisioning.credentials import PublicKey, read_public_key
from fedgraph.deploy.provisioning.folders import CoordinatorFolder
from fedgraph.errors import InputError, RunError

_CHECK_SECONDS = 1


class CoordinatorNetwork:
    """A `Network` that also takes up new sites and a new certificate, and reports who is connected."""

    def __init__(self, folder: CoordinatorFolder, stack: ExitStack) -> None:
        self._folder, self._certificate = folder, ProxyCertificate(folder)
        self._keys: dict[str, PublicKey] = {}
        sites = folder.settings.sites
        # A site from `add-site --no-keys` must not keep a run from resuming.
        for site in [site for site in sites if folder.public_key(site).exists()] or sites:
            self._keys[site] = self._own_key(site)
        for site in sites:
            if site not in self._keys:
                log.warning("'%s' cannot connect until its .pub file is %s.", site, folder.public_key(site))
        self._fleet = FleetNetwork(stack.enter_context(superlink(folder)))
        for site, key in self._keys.items():
            self._fleet.register(site, key)
        self._shown = self._certificate.version()
        # Last, so that no site is refused because its key is not registered yet.
        self._proxy = stack.enter_context(Proxy(folder)) if folder.settings.start_proxy else None
        self._expiry = ExpiryWarning("Run `fedgraph federation renew`.")
        self._checked, self._complaint = -float("inf"), ""

    def send(self, site: str, message: bytes) -> str:
        return self._fleet.send(site, message)

    def poll(self) -> tuple[set[str], dict[str, bytes | None]]:
        if self._proxy and self._proxy.exit_code is not None:
            raise RunError(
                f"{self._proxy.failure()}\nFinished rounds are safe. Repeat the command with --resume."
            )
        online, answers = self._fleet.poll()
        if time.monotonic() - self._checked >= _CHECK_SECONDS:
            self._checked = time.monotonic()
            self._register_new_sites()
            self._check_certificate()
            heard = self._folder.status.values.get("last_heard", {}) | self._fleet.last_heard
            self._folder.status.update(connected=sorted(online), last_heard=heard)
        return online, answers

    def _own_key(self, site: str) -> PublicKey:
        path = self._folder.public_key(site)
        key = read_public_key(path)
        if owners := [owner for owner, other in self._keys.items() if other == key]:
            raise InputError(f"{path} is the key of '{owners[0]}' too. Give each site a key of its own.")
        return key

    def _register_new_sites(self) -> None:
        try:
            for site in CoordinatorFolder(self._folder.path).settings.sites:
                if site not in self._keys and self._folder.public_key(site).exists():
                    self._keys[site] = self._own_key(site)
                    self._fleet.register(site, self._keys[site])
                    log.info("The new site '%s' may connect now.", site)
        except InputError as error:  # a half-made edit must not end the run
            if str(error) != self._complaint:
                log.warning("%s", error)
            self._complaint = str(error)

    def _check_certificate(self) -> None:
        version = self._certificate.version()
        if version != self._shown and (self._proxy is None or self._proxy.reload()):
            self._shown = version
            log.info("The certificate is new. %s", "nginx has it." if self._proxy else "Reload your proxy.")
        self._expiry.check(self._certificate.expiry())


@contextmanager
def coordinator_network(folder: CoordinatorFolder) -> Iterator[CoordinatorNetwork]:
    with folder.locked(), ExitStack() as stack:
        folder.status.update(connected=[], run=None)
        yield CoordinatorNetwork(folder, stack)
