"""Keeps a site connected: it answers the coordinator's messages, and connects again after any outage."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

import httpx

from fedgraph.console import log
from fedgraph.deploy.flower.fleet_client import LINE_ERRORS, FleetClient
from fedgraph.deploy.provisioning.certificates import ExpiryWarning
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.site.handler import Site
from fedgraph.errors import InputError

# A site polls after this share of the time for which it has been idle, within these bounds.
_POLL_SHARE, _POLL_SECONDS = 0.1, (0.1, 2.0)
_RETRY_SECONDS = 1
# The key of a site that was killed is refused for 20 s, until its old session has timed out.
_REFUSAL_SECONDS = 25
_STAYING_RETRY_SECONDS = 60


class SiteLoop:
    """
    Args:
        stay: Whether to keep trying after a refused key or certificate, which the coordinator may correct.
    """

    def __init__(self, folder: SiteFolder, stay: bool = False) -> None:
        self._folder, self._stay = folder, stay
        self._client = FleetClient(folder)
        self._expiry = ExpiryWarning("Ask the coordinator to run `fedgraph federation renew`.")

    def answer_for(self, sites: Iterable[Site]) -> None:
        """Let each of `sites` answer in turn, until it has an outcome."""
        remaining = iter(sites)
        site = next(remaining, None)
        with closing(self._client):
            while site is not None:
                with self._connected():
                    while site is not None and self._answer(site):
                        site = next(remaining, None)
                if site is not None:
                    log.warning("Lost the coordinator. Connecting again.")

    def _answer(self, site: Site) -> bool:
        """False if the connection was lost."""
        idle_since = time.monotonic()
        while site.outcome is None:
            try:
                received = self._client.receive()
            except LINE_ERRORS:
                return False
            if received is None:
                self._expiry.check(self._client.certificate_expiry)
                shortest, longest = _POLL_SECONDS
                time.sleep(min(max(_POLL_SHARE * (time.monotonic() - idle_since), shortest), longest))
                continue
            answer = site.answer(received[1])
            # The message may have brought the authority of the coordinator's next certificate.
            self._client.load_authority()
            try:
                self._client.reply(received[0], answer)
            except LINE_ERRORS:
                # A coordinator that has its last answer may stop before it has confirmed that.
                return site.outcome is not None
            idle_since = time.monotonic()
        return True

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with ExitStack() as stack:
            while True:
                try:
                    self._start_session(stack)
                    break
                except InputError as error:
                    if not self._stay:
                        raise
                    log.warning("%s Trying again in a minute.", error)
                    time.sleep(_STAYING_RETRY_SECONDS)
            log.info("Connected to the coordinator.")
            self._expiry.check(self._client.certificate_expiry)
            self._note_contact()
            stack.callback(self._folder.status.update, connected=False)
            yield

    def _start_session(self, stack: ExitStack) -> None:
        refused_since, waiting = None, False
        while True:
            try:
                self._client.load_authority()
                return stack.enter_context(self._client.session(self._note_contact))
            except LINE_ERRORS as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise _wrong_certificate(self._folder, error) from None
                if not _is_refusal(error):
                    refused_since = None
                    if not waiting:
                        log.info("Waiting for the coordinator at %s.", self._folder.settings.address)
                    waiting = True
                elif refused_since is None:
                    refused_since = time.monotonic()
                    log.warning("The coordinator does not accept this site's key yet. Trying again.")
                elif time.monotonic() - refused_since > _REFUSAL_SECONDS:
                    raise _refusal(self._folder) from None
            time.sleep(_RETRY_SECONDS)

    def _note_contact(self) -> None:
        expiry = self._client.certificate_expiry
        self._folder.status.update(connected=True, last_heard=time.time(), certificate_expiry=expiry)


def _is_refusal(error: Exception) -> bool:
    """A proxy whose SuperLink is down answers too, with a gateway's status."""
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code not in (502, 503, 504)


def _wrong_certificate(folder: SiteFolder, error: Exception) -> InputError:
    cause = str(error).partition("certificate verify failed: ")[2].partition(" (_ssl")[0].rstrip(".")
    remedy = (
        "Ask the coordinator to run `fedgraph federation renew`."
        if "expired" in cause
        else f"Check the address in {folder.settings_file}, and ask the coordinator for its current "
        f"{folder.authority.name}. That must be the root, and the proxy must send any intermediate."
    )
    return InputError(
        f"The certificate of {folder.settings.address} is refused ({cause}), so nothing was sent. {remedy}"
    )


def _refusal(folder: SiteFolder) -> InputError:
    return InputError(
        f"The coordinator refuses the key {folder.private_key}. Send it {folder.public_key.name}, for its "
        "keys folder. A key is also refused while it is connected from elsewhere, or if this machine's clock "
        "is 5 s ahead of the coordinator's or 5 minutes behind."
    )
