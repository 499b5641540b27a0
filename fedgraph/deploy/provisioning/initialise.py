"""`fedgraph federation init`: the folders of a new federation, and a site's own key."""

import json
import shutil
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fedgraph.deploy.provisioning.credentials import issue_certificate, make_site_key
from fedgraph.deploy.provisioning.folders import (
    COORDINATOR,
    FORMAT_VERSION,
    LOOPBACK,
    CoordinatorFolder,
    CoordinatorSettings,
    SiteFolder,
    check_site_names,
    is_loopback,
    split_address,
)
from fedgraph.errors import InputError
from fedgraph.files import write_text

_TRIAL_DAYS = 365
_LOOPBACK_DAYS = 3650


def create_federation(
    folder: Path, sites: list[str], address: str, superlink_port: int | None = None, keys: bool = True
) -> tuple[CoordinatorFolder, list[SiteFolder]]:
    """Write the coordinator's folder and each site's, side by side in `folder`.

    Args:
        address: Where sites reach the proxy.
        superlink_port: By default, the port after the proxy's.
        keys: Whether to make the sites' keys here too.
    """
    check_site_names(sites, "--sites")
    host, port = split_address(address, "--address")
    superlink_port = superlink_port or max(port + 1, 1024)
    if superlink_port == port or superlink_port > 65535:
        raise InputError(f"The SuperLink cannot use port {superlink_port}. Choose another --superlink-port.")
    coordinator = CoordinatorFolder(folder / COORDINATOR)
    site_folders = [SiteFolder(folder / name) for name in sites]
    for party in (coordinator, *site_folders):
        if party.path.exists():
            raise InputError(f"{party.path} exists, and keys are never overwritten. Choose another folder.")
    try:
        authority = _write_coordinator(coordinator, sites, host, port, superlink_port)
        for name, site in zip(sites, site_folders, strict=True):
            site.path.mkdir(mode=0o700)
            _render(site.settings_file, name=name, address=address)
            shutil.copyfile(authority, site.authority)
            if keys:
                shutil.copyfile(make_key(site), coordinator.public_key(name))
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    return coordinator, site_folders


def make_key(site: SiteFolder) -> Path:
    """Give a site its key, and return the public half, which the coordinator needs."""
    try:
        make_site_key(site.private_key, site.public_key)
    except FileExistsError:
        raise InputError(f"{site.private_key} exists. To replace the key, move that file away.") from None
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Check who owns it.") from None
    return site.public_key


def _write_coordinator(
    folder: CoordinatorFolder, sites: list[str], host: str, port: int, superlink_port: int
) -> Path:
    """Return the certificate that sites must trust."""
    folder.path.mkdir(mode=0o700, parents=True)
    for inner in (folder.tls, folder.logs, folder.public_key(sites[0]).parent):
        inner.mkdir()
    _render(
        folder.settings_file,
        sites=sites,
        deadline=CoordinatorSettings.deadline,
        superlink_port=superlink_port,
    )
    _render(folder.proxy_config, listen=_listening_address(host, port), superlink_port=superlink_port)
    issue_certificate(folder.tls, "superlink", ["localhost", LOOPBACK], _LOOPBACK_DAYS)
    return issue_certificate(folder.tls, "proxy", [host], _TRIAL_DAYS)


def _listening_address(host: str, port: int) -> str:
    """Loopback for a trial. Otherwise all interfaces, because the public name may be a gateway's."""
    if ":" in host:
        return f"[{host if is_loopback(host) else '::'}]:{port}"
    if is_loopback(host):
        return f"{LOOPBACK if host.lower() == 'localhost' else host}:{port}"
    return str(port)


def _render(path: Path, **values: object) -> None:
    templates = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    template = templates.get_template(f"{path.name}.jinja")
    write_text(path, template.render(format_version=FORMAT_VERSION, **values))
