"""The certificate that the coordinator's proxy shows: its expiry, and its replacement."""

import math
import shutil
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from fedgraph.console import log
from fedgraph.deploy.provisioning.credentials import Authority, is_from_own_authority, read_certificates
from fedgraph.deploy.provisioning.folders import CoordinatorFolder, split_address
from fedgraph.errors import InputError
from fedgraph.files import replacing

CERTIFICATE_DAYS, AUTHORITY_DAYS, WARNING_DAYS = 365, 3650, 30
_DAY = 24 * 3600
_CHAIN, _KEY, _ROOT, _ROOT_KEY = "proxy.crt", "proxy.key", "proxy-ca.crt", "proxy-ca.key"


def days_left(expiry: float) -> int:
    return math.floor((expiry - time.time()) / _DAY)


@dataclass
class ExpiryWarning:
    """Warns once a day in a certificate's last month."""

    remedy: str
    warned_at: int | None = None

    def check(self, expiry: float | None) -> None:
        if expiry is not None and (days := days_left(expiry)) < WARNING_DAYS and days != self.warned_at:
            self.warned_at = days
            log.warning("%s %s", expiry_sentence(expiry), self.remedy)


def expiry_sentence(expiry: float) -> str:
    date, days = datetime.fromtimestamp(expiry, UTC).date(), days_left(expiry)
    if days < 0:
        return f"The coordinator's certificate expired on {date}, so no site can connect."
    return f"The coordinator's certificate expires on {date}, in {days} day{'s' * (days != 1)}."


class ProxyCertificate:
    """The files in `tls`. A replacement waits in `tls/next` until the sites have its authority."""

    def __init__(self, folder: CoordinatorFolder) -> None:
        self._folder, self._tls, self._next = folder, folder.tls, folder.tls / "next"
        self.authority, self.next_authority = self._tls / _ROOT, self._next / _ROOT

    def version(self) -> bytes:
        with suppress(OSError):
            return (self._tls / _CHAIN).read_bytes()
        return b""

    def expiry(self) -> float | None:
        """The Unix time at which the first link of its chain ends. A proxy of one's own may have another."""
        with suppress(ValueError):
            chain = x509.load_pem_x509_certificates(self.version())
            return min(each.not_valid_after_utc for each in chain).timestamp()
        return None

    def has_expired(self) -> bool:
        return (self.expiry() or 0) < time.time()

    def is_adopted(self) -> bool:
        """Whether the certificate in use is from someone else's authority."""
        with suppress(ValueError):
            return not is_from_own_authority(x509.load_pem_x509_certificates(self.version())[0])
        return False

    def issue(self) -> None:
        """Prepare a certificate from this federation's authority, or from a new one if that cannot sign."""
        with self._preparing() as draft:
            authority = self._usable_authority(self._next) or self._usable_authority(self._tls)
            authority = authority or Authority.new("proxy", AUTHORITY_DAYS)
            authority.write(draft / _ROOT, draft / _ROOT_KEY)
            authority.issue("proxy", [self._host], CERTIFICATE_DAYS, draft)

    def adopt(self, chain: Path, key: Path, root: Path) -> None:
        """Prepare a certificate from someone else's authority."""
        for path in (chain, root):
            read_certificates(path)
        with self._preparing(chain, root) as draft:
            for source, name in ((chain, _CHAIN), (key, _KEY), (root, _ROOT)):
                (draft / name).touch(0o600 if name == _KEY else 0o644)
                try:
                    shutil.copyfile(source, draft / name)
                except FileNotFoundError:
                    raise InputError(f"There is no {source}. Check the path.") from None

    def authorities_for_new_site(self, site: str) -> bytes:
        """The content of its `ca.crt`, which then needs no change for a certificate that is waiting."""
        if not self.authority.exists() or not (self._tls / _KEY).exists():
            raise InputError(f"{self._tls} lacks its certificate. Run `fedgraph federation renew --now`.")
        try:
            _shake_hands(self._tls, self._host)
        except ssl.SSLError:
            raise InputError(
                f"A new site would refuse {self._tls / _CHAIN} with {self.authority}. Run `fedgraph "
                "federation renew`. If the certificate is your own, first copy its root to that file."
            ) from None
        if not self.is_pending():
            return self.authority.read_bytes()
        self.note_delivery(site)
        return self.authority.read_bytes() + b"\n" + self.next_authority.read_bytes()

    def is_pending(self) -> bool:
        return self.next_authority.exists()

    def lacking(self) -> list[str]:
        """The sites that do not have the authority of the prepared certificate."""
        if any(map(self._descends_from, read_certificates(self.next_authority))):
            return []
        return self._without_receipt()

    def is_delivered(self) -> bool:
        """Whether every site that is listed now has been handed the prepared certificate's authority."""
        return not self._without_receipt()

    def note_delivery(self, site: str) -> None:
        self._receipt(site).touch()

    def switch(self) -> None:
        """Put the prepared files in use, and keep the ones that they replace in `tls/previous`."""
        previous = self._tls / "previous"
        # The chain is last, since a running `serve` reloads the proxy when that changes.
        for name in (_ROOT_KEY, _ROOT, _KEY, _CHAIN):
            if (self._tls / name).exists():
                previous.mkdir(mode=0o700, exist_ok=True)
                shutil.copy(self._tls / name, previous)
            if (self._next / name).exists():
                with replacing(self._tls / name) as partial:
                    partial.touch(0o600)
                    shutil.copy(self._next / name, partial)
            else:
                (self._tls / name).unlink(missing_ok=True)
        shutil.rmtree(self._next)

    @property
    def _host(self) -> str:
        return split_address(self._folder.address, self._folder.settings_file)[0]

    def _descends_from(self, root: x509.Certificate) -> bool:
        """Whether the certificate in use is from `root`, which sites then have."""
        with suppress(ValueError, TypeError, InvalidSignature):
            x509.load_pem_x509_certificates(self.version())[-1].verify_directly_issued_by(root)
            return True
        return False

    def _without_receipt(self) -> list[str]:
        sites = CoordinatorFolder(self._folder.path).settings.sites
        return [site for site in sites if not self._receipt(site).exists()]

    def _receipt(self, site: str) -> Path:
        return self._next / f"{site}.delivered"

    def _usable_authority(self, folder: Path) -> Authority | None:
        if not (folder / _ROOT_KEY).exists():
            return None
        authority = Authority.read(folder / _ROOT, folder / _ROOT_KEY)
        expiry = authority.certificate.not_valid_after_utc.timestamp()
        return authority if days_left(expiry) > CERTIFICATE_DAYS else None

    @contextmanager
    def _preparing(self, chain: object = _CHAIN, root: object = _ROOT) -> Iterator[Path]:
        """Yield a folder for the files, which become the prepared ones if a site would accept them."""
        with TemporaryDirectory(dir=self._tls) as scratch:
            draft = Path(scratch) / "next"
            draft.mkdir(mode=0o700)
            yield draft
            try:
                _shake_hands(draft, self._host)
            except ssl.SSLCertVerificationError as error:
                raise InputError(
                    f"Sites would refuse {chain} for {self._host}: {error.verify_message.rstrip('.')}. It "
                    f"must hold the server's certificate and then every intermediate, and {root} their root."
                ) from None
            except ssl.SSLError:
                raise InputError(
                    f"The key is not that of {chain}, in PEM and without a passphrase."
                ) from None
            if self.is_pending() and self.next_authority.read_bytes() == (draft / _ROOT).read_bytes():
                for receipt in self._next.glob("*.delivered"):
                    shutil.copy(receipt, draft)
            shutil.rmtree(self._next, ignore_errors=True)
            draft.rename(self._next)


def _shake_hands(folder: Path, host: str) -> None:
    """Raise as a site's connection would, with nothing sent over a network."""
    server_tls, site_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server_tls.load_cert_chain(folder / _CHAIN, folder / _KEY, password="")
    site_tls.load_verify_locations(folder / _ROOT)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    site, server = site_tls.wrap_bio(down, up, server_hostname=host), server_tls.wrap_bio(up, down, True)
    for party in (site, server):
        with suppress(ssl.SSLWantReadError):
            party.do_handshake()
    site.do_handshake()
