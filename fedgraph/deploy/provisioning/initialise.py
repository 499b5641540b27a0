"""`fedgraph federation init` and `add-site`: the parties' folders, and a site's own key."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fedgraph.deploy.provisioning.certificates import ProxyCertificate
from fedgraph.deploy.provisioning.credentials import (
    issue_certificate,
    make_site_key,
    read_private_key,
    read_public_key,
)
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
from fedgraph.deploy.site.hash_chain import HashChain
from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.text import decode_text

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
    _, port = split_address(address, "--address")
    superlink_port = superlink_port or max(port + 1, 1024)
    if superlink_port == port or superlink_port > 65535:
        raise InputError(f"The SuperLink cannot use port {superlink_port}. Choose another --superlink-port.")
    coordinator = CoordinatorFolder(folder / COORDINATOR)
    site_folders = [SiteFolder(folder / name) for name in sites]
    for party in (coordinator, *site_folders):
        if party.path.exists():
            raise InputError(f"{party.path} exists, and keys are never overwritten. Choose another folder.")
    with _writing():
        _write_coordinator(coordinator, sites, address, superlink_port)
        for name, site in zip(sites, site_folders, strict=True):
            _write_site(coordinator, site, name, keys)
    return coordinator, site_folders


def add_site(coordinator: CoordinatorFolder, name: str, path: Path, keys: bool = True) -> SiteFolder:
    """Write a new site's folder, and list it in `coordinator.yaml`, where a running `serve` finds it."""
    sites, site = [*coordinator.settings.sites, name], SiteFolder(path)
    check_site_names(sites, "add-site")
    if path.exists():
        raise InputError(f"{path} exists, and keys are never overwritten. Choose another --out.")
    if coordinator.public_key(name).exists():
        raise InputError(f"{coordinator.public_key(name)} is an earlier site's key. Move it away first.")
    with _writing():
        _write_site(coordinator, site, name, keys)
        _list_sites(coordinator.settings_file, sites)
    return site


def make_key(site: SiteFolder) -> Path:
    """Give a site its key, and return the public half, which the coordinator needs."""
    replaced = read_public_key(site.public_key) if site.public_key.exists() else None
    try:
        make_site_key(site.private_key, site.public_key)
    except FileExistsError:
        raise InputError(f"{site.private_key} exists. To replace the key, move that file away.") from None
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Check who owns it.") from None
    if replaced is not None:
        HashChain(site.sent_log).sign_again(replaced, read_private_key(site.private_key))
    return site.public_key


def write_unit(party: CoordinatorFolder | SiteFolder) -> Path:
    """Write the party's systemd unit, unless it has one."""
    if isinstance(party, SiteFolder):
        role, name, low_port = "site", party.settings.name, False
    else:
        role = name = COORDINATOR
        low_port = split_address(party.address, party.settings_file)[1] < 1024
    path = party.path / f"fedgraph-{role}.service"
    if path.exists():
        raise InputError(f"{path} exists. To get a new one, move it away.")
    values = {"site": role == "site", "home": f"/var/lib/fedgraph/{name}", "low_port": low_port}
    _render(path, "fedgraph.service", unit=path.name, **values)
    return path


def _write_coordinator(
    folder: CoordinatorFolder, sites: list[str], address: str, superlink_port: int
) -> None:
    host, port = split_address(address, "--address")
    folder.path.mkdir(mode=0o700, parents=True)
    for inner in (folder.tls, folder.logs, folder.public_key(sites[0]).parent):
        inner.mkdir()
    values = {"sites": sites, "address": address, "deadline": CoordinatorSettings.deadline}
    _render(folder.settings_file, superlink_port=superlink_port, **values)
    _render(folder.proxy_config, listen=_listening_address(host, port), superlink_port=superlink_port)
    write_unit(folder)
    issue_certificate(folder.tls, "superlink", ["localhost", LOOPBACK], _LOOPBACK_DAYS)
    certificate = ProxyCertificate(folder)
    certificate.issue()
    certificate.switch()


def _write_site(coordinator: CoordinatorFolder, site: SiteFolder, name: str, keys: bool) -> None:
    address, certificate = coordinator.address, ProxyCertificate(coordinator)
    authorities = certificate.authorities_for_new_site(name)
    site.path.mkdir(mode=0o700, parents=True)
    _render(site.settings_file, name=name, address=address)
    site.authority.write_bytes(authorities)
    write_unit(site)
    if keys:
        shutil.copyfile(make_key(site), coordinator.public_key(name))


def _list_sites(path: Path, sites: list[str]) -> None:
    """Replace the value of `sites`, and keep the rest of the file as it is written."""
    text = decode_text(path.read_bytes(), path)
    document: Any = yaml.compose(text)
    key, value = next(pair for pair in document.value if pair[0].value == "sites")
    end = (value if value.flow_style else value.value[-1]).end_mark.index
    write_text(path, f"{text[: key.end_mark.index]}: {json.dumps(sites, ensure_ascii=False)}{text[end:]}")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None


def _listening_address(host: str, port: int) -> str:
    """Loopback for a trial. Otherwise all interfaces, because the public name may be a gateway's."""
    if ":" in host:
        return f"[{host if is_loopback(host) else '::'}]:{port}"
    if is_loopback(host):
        return f"{LOOPBACK if host.lower() == 'localhost' else host}:{port}"
    return str(port)


def _render(path: Path, name: str | None = None, /, **values: object) -> None:
    templates = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    template = templates.get_template(f"{name or path.name}.jinja")
    write_text(path, template.render(format_version=FORMAT_VERSION, **values))
