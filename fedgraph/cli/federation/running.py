"""`fedgraph federation serve` and `join`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from fedgraph.cli import options
from fedgraph.cli.federation.common import CoordinatorPath, SitePath, quoted, require_extra
from fedgraph.console import log, stdout
from fedgraph.errors import InputError, RunError


def serve(
    folder: CoordinatorPath,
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
    require_extra("flwr")
    from fedgraph.deploy.provisioning.folders import CoordinatorFolder

    coordinator = CoordinatorFolder(folder.expanduser())
    chosen = {key: value for key, value in (("quorum", quorum), ("deadline", deadline)) if value is not None}
    federation = replace(coordinator.settings, **chosen)  # type: ignore[arg-type]
    with _interruptible("Repeat the command with --resume to continue."):
        from fedgraph.cli.results import print_result
        from fedgraph.deploy.coordinator.dispatcher import Dispatcher
        from fedgraph.deploy.coordinator.handover import AuthorityHandover
        from fedgraph.deploy.coordinator.serve import serve as serve_run
        from fedgraph.deploy.flower.coordinator_network import coordinator_network
        from fedgraph.deploy.provisioning.certificates import ProxyCertificate

        @contextmanager
        def connect() -> Iterator[Dispatcher]:
            with coordinator_network(coordinator) as network:
                handover = AuthorityHandover(network, ProxyCertificate(coordinator))
                yield Dispatcher(handover, federation.sites, federation.deadline)

        def note_run(path: Path) -> None:
            coordinator.status.update(run=str(path.absolute()))

        print_result(serve_run(federation, connect, note_run, **arguments))


def join(
    folder: SitePath,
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
    stay: Annotated[bool, Option("--stay", help="Stay up after a run, and take part in the next.")] = False,
) -> None:
    """Take part in a run with this site's data, and end with its own model. Repeat it to rejoin."""
    arguments = {key: value for key, value in locals().items() if key not in ("folder", "stay")}
    if stay and out is not None:
        raise InputError("--out holds one run, and --stay takes part in many. Leave out one of them.")
    require_extra("flwr")
    from fedgraph.deploy.provisioning.credentials import key_fingerprint, read_certificates
    from fedgraph.deploy.provisioning.folders import SiteFolder

    site_folder = SiteFolder(folder.expanduser())
    name = site_folder.settings.name
    read_certificates(site_folder.authority, "Ask the coordinator for it.")
    log.info("The fingerprint of '%s' is %s", name, key_fingerprint(site_folder.private_key))
    with _interruptible("Repeat the command to rejoin.", is_an_end=stay), site_folder.locked():
        from fedgraph.cli.results import print_result
        from fedgraph.deploy.flower.site_loop import SiteLoop
        from fedgraph.deploy.site.handler import Site
        from fedgraph.deploy.site.join import finish_site, prepare_site

        def report(site: Site) -> None:
            print_result(result := finish_site(site))
            stdout.print(f"All that left '{name}' is listed in {site_folder.sent_log}")
            stdout.print(f"Label recordings with: fedgraph predict {quoted(result.path)} CLIP")

        def one_for_each_run() -> Iterator[Site]:
            site = prepare_site(site_folder, **arguments)
            while True:
                yield site
                try:
                    report(site)
                except InputError as error:
                    log.warning("%s", error)
                log.info("Staying up for the next run.")
                site = site.for_next_run()

        site_folder.status.update(connected=False)
        if stay:
            SiteLoop(site_folder, stay=True).answer_for(one_for_each_run())
        else:
            SiteLoop(site_folder).answer_for([site := prepare_site(site_folder, **arguments)])
            report(site)


@contextmanager
def _interruptible(remedy: str, is_an_end: bool = False) -> Iterator[None]:
    """A service manager's SIGTERM stops the servers as cleanly as Ctrl-C does.

    Args:
        is_an_end: Whether that is the command's normal end, and so no failure.
    """
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        if not is_an_end:
            raise RunError(f"Interrupted. {remedy}") from None
        log.info("Stopped. %s", remedy)
    finally:
        signal.signal(signal.SIGTERM, before)
