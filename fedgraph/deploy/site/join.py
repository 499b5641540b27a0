"""`fedgraph federation join`: prepares a site from its options, and writes its report at the end."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fedgraph.config import load_config
from fedgraph.config.loading import FLAG_KEYS
from fedgraph.data.datasets import get_dataset
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.site.handler import Site, SiteOptions
from fedgraph.errors import InputError
from fedgraph.report.model_card import write_model_card
from fedgraph.runs.folder import read_json
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.summary import RunResult
from fedgraph.skeleton.catalogue import layout_names


def prepare_site(
    folder: SiteFolder, settings: list[str] | None = None, out: Path | None = None, **flags: Any
) -> Site:
    """Read the site's clips now, so that a wrong path is reported without waiting for the coordinator."""
    named = _keys_set(settings or [])
    if refused := [key for key in named if not key.startswith("data.")]:
        raise InputError(
            f"--set {refused[0]} is for the coordinator to choose. A site sets data.* keys only."
        )
    stored = _stored_data(folder)
    given = {FLAG_KEYS[flag] for flag, value in flags.items() if value is not None}
    keys = {*stored, *(key.removeprefix("data.") for key in (*named, *given) if key.startswith("data."))}
    if "dataset" not in keys:
        raise InputError(
            "No data was named. Add --dataset folder --data PATH, "
            f"or fill in `data` in {folder.settings_file}."
        )
    config = load_config(None, settings, base={"data": stored}, **flags)
    dataset = get_dataset(config.data.dataset)
    path = dataset.locate(config.data)
    dataset.open(replace(config.data, path=None if path is None else str(path)))
    data = {key: value for key, value in asdict(config.data).items() if key in keys}
    options = SiteOptions(data, config.device, flags.get("backend"), config.threads, out and out.expanduser())
    return Site(folder, options)


def finish_site(site: Site) -> RunResult:
    """Write the site's own report, which has the figures by subject that the coordinator's lacks."""
    if isinstance(site.outcome, InputError):
        raise site.outcome
    assert site.outcome is not None
    run = SavedRun(site.outcome.path)
    write_model_card(run)
    if run.config.report:
        # Imported here, since plotting libraries are slow to load.
        from fedgraph.report.page import write_report

        write_report(run)
    return RunResult(run.path, read_json(site.outcome.summary_file))


def _keys_set(settings: list[str]) -> list[str]:
    return [assignment.partition("=")[0].strip() for assignment in settings]


def _stored_data(folder: SiteFolder) -> dict[str, Any]:
    """The `data` of `site.yaml`, whose paths start at the site's folder."""
    data = {key: value for key, value in folder.settings.data.items() if value is not None}
    for key in ("path", "layout"):
        if key in data and not (key == "layout" and str(data[key]).lower() in layout_names()):
            data[key] = str(folder.path / Path(str(data[key])).expanduser())
    return data
