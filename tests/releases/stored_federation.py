"""The folders of a coordinator and its sites, with one finished run and one interrupted run."""

import json
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import fedgraph
from fedgraph.deploy.coordinator.dispatcher import Dispatcher
from fedgraph.deploy.coordinator.serve import serve
from fedgraph.deploy.provisioning.folders import CoordinatorFolder, SiteFolder
from fedgraph.deploy.provisioning.initialise import make_key
from fedgraph.deploy.site.join import finish_site, prepare_site
from tests.deploy.clinics import CrashError, FakeNetwork, step_of
from tests.releases.stored import PROBE, ROUNDS, SITES, command, settings_for

#: The runs, by their methods. Both methods keep a personal state at each site.
FINISHED, INTERRUPTED = "apfl", "ditto"


def write_federation(folder):
    """Write `folder/federation` from the clips of `write_everything`. It holds no private key."""
    federation = folder / "federation"
    command("federation", "init", federation, "--sites", ",".join(SITES))
    recipe = {"model": "stgat", "settings": settings_for("stgat"), "rounds": ROUNDS}
    recipe |= {"backend": "reference", "threads": 1}
    serve_sites(folder, FINISHED, **recipe)
    # The sites have then trained a round that the coordinator has not stored.
    with suppress(CrashError):
        serve_sites(folder, INTERRUPTED, crash_at=("score", ROUNDS), **recipe)
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch) / "copy")
        serve_sites(copy, INTERRUPTED, resume=True)
        expected = {method: party_probabilities(copy, method) for method in (FINISHED, INTERRUPTED)}
    for key in federation.rglob("*.key"):
        key.unlink()
    (federation / "probabilities.json").write_text(json.dumps(expected))


def serve_sites(folder, method, crash_at=None, **options):
    """`serve` and each site's `join`, in this process. Returns their results, the coordinator's first."""
    data = {"dataset": "folder", "data": folder / "clips", "device": "cpu"}
    folders = {name: SiteFolder(folder / "federation" / name) for name in SITES}
    for site in folders.values():
        if not site.private_key.exists():
            make_key(site)
    sites = {name: prepare_site(site, **data) for name, site in folders.items()}
    network, settings = FakeNetwork(sites), CoordinatorFolder(folder / "federation" / "coordinator").settings

    def delay(site, message):
        if step_of(message) == crash_at:
            raise CrashError
        return 0

    network.delay = delay
    dispatcher = Dispatcher(network, settings.sites, settings.deadline, network)
    out = run_of(folder, "coordinator", method)
    result = serve(settings, lambda: nullcontext(dispatcher), method=method, out=out, **options)
    return [result, *map(finish_site, sites.values())]


def run_of(folder, party, method):
    runs = folder / "federation" / party / "runs"
    return runs / method if party == "coordinator" else next(runs.glob(f"{method}-*"))


def party_probabilities(folder, method):
    """What the coordinator's model and each site's own make of a clip."""
    predictors = {party: fedgraph.load(run_of(folder, party, method)) for party in ("coordinator", *SITES)}
    return {party: each.predict(folder / PROBE).probabilities for party, each in predictors.items()}
