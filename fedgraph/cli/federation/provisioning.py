"""`fedgraph federation init`, `add-site` and `renew`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedgraph.cli.federation.common import CoordinatorPath, quoted, require_extra
from fedgraph.console import stdout
from fedgraph.errors import InputError

NoKeys = Annotated[bool, Option("--no-keys", help="Leave each site to make its own key.")]


def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Gets a folder for each party.")],
    sites: Annotated[str | None, Option(metavar="A,B,...", help="The sites' names.")] = None,
    address: Annotated[
        str, Option(metavar="HOST:PORT", help="Where sites reach the coordinator.")
    ] = "127.0.0.1:8443",
    superlink_port: Annotated[
        int | None, Option(min=1, max=65535, help="On loopback. By default, the port after the address's.")
    ] = None,
    no_keys: NoKeys = False,
    make_key: Annotated[
        bool, Option("--make-key", help="At a site: make its key. FOLDER is that site's folder.")
    ] = False,
    make_unit: Annotated[
        bool, Option("--make-unit", help="Write a systemd unit for FOLDER, a party's folder that has none.")
    ] = False,
) -> None:
    """Write the coordinator's and each site's configuration, certificates and systemd unit."""
    if (sites is not None) + make_key + make_unit != 1:
        raise InputError(
            "Give either --sites A,B,... for a new federation, or --make-key or --make-unit for one party."
        )
    require_extra()
    from fedgraph.deploy.provisioning import initialise
    from fedgraph.deploy.provisioning.credentials import key_fingerprint
    from fedgraph.deploy.provisioning.folders import SiteFolder, party_folder

    if make_unit:
        unit = initialise.write_unit(party_folder(folder.expanduser()))
        stdout.print(f"Wrote {unit}. Its first lines say how to install it.")
        return
    if sites is None:
        site = SiteFolder(folder.expanduser())
        public = initialise.make_key(site)
        stdout.print(f"Send {public} to the coordinator, for its keys folder. site.key stays here.")
        stdout.print(f"The key's fingerprint is {key_fingerprint(site.private_key)}")
        return
    names = [name.strip() for name in sites.split(",")]
    coordinator, site_folders = initialise.create_federation(
        folder.expanduser(), names, address, superlink_port, not no_keys
    )
    stdout.print(f"Wrote {folder}. Hand each site its own folder, privately.\nAt each site:")
    for site in site_folders:
        _print_site_commands(site.path, no_keys)
    stdout.print(f"Here{f', once their .pub files are in {coordinator.path}/keys' if no_keys else ''}:")
    stdout.print(f"  fedgraph federation serve {quoted(coordinator.path)} --method apfl")


def add_site(
    folder: CoordinatorPath,
    name: Annotated[str, Argument(metavar="NAME", help="The new site's name.")],
    out: Annotated[Path | None, Option(help="Its folder. By default, NAME beside FOLDER.")] = None,
    no_keys: NoKeys = False,
) -> None:
    """Write a new site's folder. The site can join a run that is under way."""
    require_extra()
    from fedgraph.deploy.provisioning import initialise
    from fedgraph.deploy.provisioning.folders import CoordinatorFolder

    coordinator = CoordinatorFolder(folder.expanduser())
    path = out.expanduser() if out else coordinator.path.absolute().parent / name
    site = initialise.add_site(coordinator, name, path, not no_keys)
    stdout.print(f"Wrote {site.path}. Hand it to the site, privately.\nAt the site:")
    _print_site_commands(site.path, no_keys)
    if no_keys:
        stdout.print(f"Put its .pub file in {coordinator.path}/keys. A running `serve` needs no restart.")


def renew(
    folder: CoordinatorPath,
    certificate: Annotated[
        Path | None, Option(help="Your own certificate, followed by every intermediate, in PEM.")
    ] = None,
    key: Annotated[Path | None, Option(help="Its private key.")] = None,
    root: Annotated[Path | None, Option(help="The root above it, which sites must trust.")] = None,
    now: Annotated[bool, Option("--now", help="Do not wait for sites to get a new authority.")] = False,
) -> None:
    """Replace the coordinator's certificate, without a visit to the sites."""
    if (certificate, key, root).count(None) not in (0, 3):
        raise InputError("Your own certificate needs all of --certificate, --key and --root.")
    require_extra()
    from fedgraph.deploy.provisioning.certificates import ProxyCertificate, expiry_sentence
    from fedgraph.deploy.provisioning.folders import CoordinatorFolder

    coordinator = CoordinatorFolder(folder.expanduser())
    files = ProxyCertificate(coordinator)
    if certificate and key and root:
        files.adopt(certificate.expanduser(), key.expanduser(), root.expanduser())
    elif files.is_adopted() and not now:
        raise InputError(
            "The certificate in use is your own, so give its successor with --certificate, --key and --root. "
            "With --now instead, fedgraph makes an authority, and every site needs a new ca.crt by hand."
        )
    elif not (now and files.is_pending()):
        files.issue()
    lacking = ", ".join(files.lacking())
    if lacking and not (now or files.has_expired()):
        stdout.print(
            f"The new certificate has an authority that these sites lack: {lacking}. `serve` hands it to "
            "each as it connects, and changes the certificate once all have it. To change it at once, repeat "
            "this command with --now."
        )
        return
    files.switch()
    stdout.print(f"{expiry_sentence(files.expiry() or 0)} A running `serve` needs no restart.")
    if lacking:
        stdout.print(f"These sites cannot connect until {files.authority} is their ca.crt: {lacking}.")
    if not coordinator.settings.start_proxy:
        stdout.print(f"Give your proxy proxy.crt and proxy.key from {coordinator.tls}, and reload it.")


def _print_site_commands(site: Path, no_keys: bool) -> None:
    if no_keys:
        stdout.print(f"  fedgraph federation init {quoted(site)} --make-key")
    stdout.print(f"  fedgraph federation join {quoted(site)} --dataset folder --data PATH")
