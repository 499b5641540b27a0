"""The folders that `federation init` writes: the coordinator's, and one for each site."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from fedgraph.config.fields import build, setting
from fedgraph.config.privacy import CLIP_NORMS, DELTAS, EPSILONS
from fedgraph.deploy.provisioning.status_file import StatusFile
from fedgraph.errors import InputError
from fedgraph.yaml_text import read_yaml

FORMAT_VERSION = 1
COORDINATOR = "coordinator"
LOOPBACK = "127.0.0.1"

Settings = TypeVar("Settings")


@dataclass
class CoordinatorSettings:
    """`coordinator.yaml`."""

    format_version: int = FORMAT_VERSION
    sites: list[str] = field(default_factory=list)
    #: Where sites reach the proxy. A folder of release 0.1.0 lacks it.
    address: str | None = None
    #: By default, more than half of the sites.
    quorum: int | None = setting(None, at_least=1)
    deadline: float = setting(600.0, above=0)
    superlink_port: int = setting(8444, between=(1, 65535))
    start_proxy: bool = True
    #: The classes of a run with differential privacy, under which sites do not tell theirs.
    classes: list[str] = field(default_factory=list)


def _peers_rule(privacy: "SitePrivacy") -> str | None:
    valid = all(re.fullmatch(r"SHA256:[A-Za-z0-9+/]{43}", str(peer)) for peer in privacy.peers or ())
    return None if valid else "a list of fingerprints, each of which is SHA256: and 43 more characters"


@dataclass
class SitePrivacy:
    """The least privacy that a site accepts.

    Attributes:
        epsilon, delta, unit: Its budget of differential privacy, for all its runs together.
        peers: The fingerprints of the other sites' keys. If there are any, a secure sum may have no others.
    """

    epsilon: float | None = setting(None, between=EPSILONS)
    delta: float = setting(1e-5, between=DELTAS)
    unit: str = setting("subject", choices=tuple(CLIP_NORMS))
    secure_aggregation: bool = False
    min_contributors: int | None = setting(None, at_least=1)
    peers: list[str] | None = field(default=None, metadata={"rule": _peers_rule})


@dataclass
class Allowed:
    """What a site runs.

    Attributes:
        methods: The methods that it accepts. None is all that are built in or among `plugins`.
        plugins: Each `package.module:Class` that a run may make it import.
    """

    methods: list[str] | None = None
    plugins: list[str] = field(default_factory=list)


@dataclass
class SiteSettings:
    """`site.yaml`."""

    format_version: int = FORMAT_VERSION
    name: str = ""
    address: str = ""
    #: Any of a run's `data.*` keys.
    data: dict[str, Any] = field(default_factory=dict)
    privacy: SitePrivacy = field(default_factory=SitePrivacy)
    allow: Allowed = field(default_factory=Allowed)


@dataclass(frozen=True)
class PartyFolder:
    """What the coordinator's folder and a site's have in common."""

    path: Path

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @cached_property
    def status(self) -> StatusFile:
        return StatusFile(self.path / "status.json")

    def is_in_use(self) -> bool:
        """Whether `serve` or `join` is running."""
        try:
            with FileLock(self.path / ".lock", blocking=False):
                return False
        except Timeout:
            return True
        except OSError as error:
            raise InputError(f"Cannot use {self.path}: {error.strerror}. Run this as its owner.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse a second `serve` or `join` on this folder."""
        lock = FileLock(self.path / ".lock")
        try:
            # `is_in_use` holds it for a moment.
            lock.acquire(timeout=1)
        except Timeout:
            raise InputError(f"Another fedgraph process is using {self.path}. Stop that one first.") from None
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Check who owns it.") from None
        try:
            self.logs.mkdir(exist_ok=True)
            yield
        finally:
            lock.release()


class CoordinatorFolder(PartyFolder):
    @property
    def settings_file(self) -> Path:
        return self.path / "coordinator.yaml"

    @property
    def proxy_config(self) -> Path:
        return self.path / "nginx.conf"

    @property
    def tls(self) -> Path:
        return self.path / "tls"

    def public_key(self, site: str) -> Path:
        return self.path / "keys" / f"{site}.pub"

    @property
    def address(self) -> str:
        if self.settings.address is None:
            raise InputError(
                f"{self.settings_file} lacks the address at which sites reach the coordinator. Copy the line "
                "`address: HOST:PORT` into it from a site's site.yaml."
            )
        split_address(self.settings.address, self.settings_file)
        return self.settings.address

    @cached_property
    def settings(self) -> CoordinatorSettings:
        settings = _read(self.settings_file, CoordinatorSettings)
        check_site_names(settings.sites, self.settings_file)
        return settings


class SiteFolder(PartyFolder):
    @property
    def settings_file(self) -> Path:
        return self.path / "site.yaml"

    @property
    def authority(self) -> Path:
        return self.path / "ca.crt"

    @property
    def private_key(self) -> Path:
        return self.path / "site.key"

    @property
    def public_key(self) -> Path:
        return self.path / f"{self.settings.name}.pub"

    @property
    def sent_log(self) -> Path:
        return self.path / "sent.jsonl"

    @property
    def privacy(self) -> Path:
        """Holds the site's ledger, and its secrets for noise and masks."""
        return self.path / "privacy"

    @property
    def ledger(self) -> Path:
        return self.privacy / "ledger.jsonl"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @cached_property
    def settings(self) -> SiteSettings:
        settings = _read(self.settings_file, SiteSettings)
        check_site_names([settings.name], self.settings_file)
        split_address(settings.address, self.settings_file)
        return settings


def party_folder(path: Path) -> CoordinatorFolder | SiteFolder:
    for folder in (CoordinatorFolder(path), SiteFolder(path)):
        if folder.settings_file.is_file():
            return folder
    raise InputError(
        f"{path} has no coordinator.yaml or site.yaml. Pass a folder that `fedgraph federation init` wrote."
    )


def check_site_names(names: list[str], source: object) -> None:
    """Names become those of folders and files, on systems that may ignore case."""
    if not names:
        raise InputError(f"{source} names no site. List them, such as north,south.")
    taken = {COORDINATOR}
    for name in names:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(
                f"{source}: '{name}' cannot name a site. Use up to 64 letters, digits, '_', '.' and '-'."
            )
        if name.casefold() in taken:
            raise InputError(f"{source}: the name '{name}' is taken. Give each site a name of its own.")
        taken.add(name.casefold())


def split_address(address: str, source: object) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:]+)\]|([A-Za-z0-9][A-Za-z0-9.-]*)):([0-9]{1,5})", address)
    if not found or not 0 < int(found[3]) < 65536:
        raise InputError(f"{source}: '{address}' is no HOST:PORT. Write it as fl.example.org:8443.")
    return found[1] or found[2], int(found[3])


def is_loopback(host: str) -> bool:
    return host.lower() in ("localhost", "::1") or re.fullmatch(r"127(\.[0-9]+){3}", host) is not None


def _read(path: Path, schema: type[Settings]) -> Settings:
    if not path.is_file():
        raise InputError(
            f"There is no {path}. Pass the {path.stem}'s folder, as `fedgraph federation init` wrote it."
        )
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines. Restore it, or run `federation init` anew.")
    if values.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer fedgraph. Upgrade to use it.")
    try:
        return build(schema, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
