"""`fedgraph federation init`, `serve` and `join`."""

import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fedgraph.cli import options
from fedgraph.console import log, stdout
from fedgraph.errors import InputError, RunError

group = Typer(help="Train across real sites, each of which keeps its own data.", no_args_is_help=True)


@group.command()
def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Gets a folder for each party.")],
    sites: Annotated[str | None, Option(metavar="A,B,...", help="The sites' names.")] = None,
    address: Annotated[
        str, Option(metavar="HOST:PORT", help="Where sites reach the coordinator.")
    ] = "127.0.0.1:8443",
    superlink_port: Annotated[
        int | None, Option(min=1, max=65535, help="On loopback. By default, the port after the address's.")
    ] = None,
    no_keys: Annotated[bool, Option("--no-keys", help="Leave each site to make its own key.")] = False,
    make_key: Annotated[
        bool, Option("--make-key", help="At a site: make its key. FOLDER is that site's folder.")
    ] = False,
) -> None:
    """Write the coordinator's and each site's configuration, with certificates for a trial."""
    if make_key == (sites is not None):
        raise InputError(
            "Give either --sites A,B,... for a new federation, or --make-key at one of its sites."
        )
    _require_extra("cryptography", "Crypto")
    from fedgraph.deploy.provisioning import initialise
    from fedgraph.deploy.provisioning.credentials import key_fingerprint
    from fedgraph.deploy.provisioning.folders import SiteFolder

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
        if no_keys:
            stdout.print(f"  fedgraph federation init {_quoted(site.path)} --make-key")
        stdout.print(f"  fedgraph federation join {_quoted(site.path)} --dataset folder --data PATH")
    stdout.print(f"Here{f', once their .pub files are in {coordinator.path}/keys' if no_keys else ''}:")
    stdout.print(f"  fedgraph federation serve {_quoted(coordinator.path)} --method apfl")


@group.command()
def serve(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The coordinator's folder, from init.")],
    method: options.Method = None,
    model: options.Model = None,
    size: options.Size = None,
    batch_size: options.BatchSize = None,
    split: options.Split = None,
    rounds: options.Rounds = None,
    seed: options.Seed = None,
    precision: options.Precision = None,
    backend: options.Backend = None,
    threads: Annotated[int | None, Option(help="CPU threads, at sites that choose none.")] = None,
    quorum: Annotated[
        int | None, Option(min=1, help="The fewest sites that a round needs. By default, more than half.")
    ] = None,
    deadline: Annotated[
        float | None, Option(min=0, help="The seconds for which the others wait for a slow site.")
    ] = None,
    config: options.Config = None,
    settings: options.Settings = None,
    out: options.Out = None,
    resume: options.Resume = False,
) -> None:
    """Coordinate a run among the sites, and write its run folder."""
    arguments = {key: value for key, value in locals().items() if key not in ("folder", "quorum", "deadline")}
    _require_extra("flwr")
    from fedgraph.deploy.provisioning.folders import CoordinatorFolder

    coordinator = CoordinatorFolder(folder.expanduser())
    chosen = {key: value for key, value in (("quorum", quorum), ("deadline", deadline)) if value is not None}
    federation = replace(coordinator.settings, **chosen)  # type: ignore[arg-type]
    with _interruptible("Repeat the command with --resume to continue."):
        from fedgraph.cli.results import print_result
        from fedgraph.deploy.coordinator.dispatcher import Dispatcher
        from fedgraph.deploy.coordinator.serve import serve as serve_run
        from fedgraph.deploy.flower.superlink import superlink_network

        @contextmanager
        def connect() -> Iterator[Dispatcher]:
            with superlink_network(coordinator) as network:
                yield Dispatcher(network, federation.sites, federation.deadline)

        print_result(serve_run(federation, connect, **arguments))


@group.command()
def join(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="This site's folder, from init.")],
    dataset: options.Dataset = None,
    data: options.Data = None,
    layout: options.Layout = None,
    split: options.Split = None,
    device: options.Device = None,
    backend: options.Backend = None,
    threads: Annotated[int | None, Option(help="CPU threads.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any data.* key. May be repeated.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="This site's run folder. By default, a new one in FOLDER/runs.")
    ] = None,
) -> None:
    """Take part in a run with this site's data, and end with its own model. Repeat it to rejoin."""
    arguments = {key: value for key, value in locals().items() if key != "folder"}
    _require_extra("flwr")
    from fedgraph.deploy.provisioning.credentials import check_authority, key_fingerprint
    from fedgraph.deploy.provisioning.folders import SiteFolder

    site_folder = SiteFolder(folder.expanduser())
    name = site_folder.settings.name
    check_authority(site_folder.authority)
    log.info("The fingerprint of '%s' is %s", name, key_fingerprint(site_folder.private_key))
    with _interruptible("Repeat the command to rejoin."), site_folder.locked():
        from fedgraph.cli.results import print_result
        from fedgraph.deploy.flower.supernode import answer_coordinator
        from fedgraph.deploy.site.join import finish_site, prepare_site

        site = prepare_site(site_folder, **arguments)
        answer_coordinator(site_folder, site)
        result = finish_site(site)
    print_result(result)
    stdout.print(f"All that left '{name}' is listed in {site_folder.sent_log}")
    stdout.print(f"Label recordings with: fedgraph predict {_quoted(result.path)} CLIP")


def _require_extra(*modules: str) -> None:
    if os.name != "posix":
        raise InputError("Real sites need Linux or macOS. On Windows, use WSL.")
    if not all(map(find_spec, modules)):
        raise InputError(
            "Real sites need the extra `flower`. In fedgraph's source folder, run `make flower` and use "
            ".venv-flower/bin/fedgraph, or run: pip install '.[flower]'"
        )


@contextmanager
def _interruptible(remedy: str) -> Iterator[None]:
    """A service manager's SIGTERM stops the servers as cleanly as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise RunError(f"Interrupted. {remedy}") from None
    finally:
        signal.signal(signal.SIGTERM, before)


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
