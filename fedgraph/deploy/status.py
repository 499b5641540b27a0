"""`fedgraph federation status`: how a study is going, from a party's folder alone."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fedgraph.config import load_config
from fedgraph.deploy.provisioning.certificates import ProxyCertificate, days_left
from fedgraph.deploy.provisioning.folders import CoordinatorFolder, SiteFolder
from fedgraph.privacy.accounting import epsilon_of, noise_multiplier
from fedgraph.privacy.ledger import Budget, Ledger
from fedgraph.runs.folder import RunFolder

Report = dict[str, Any]


def coordinator_status(folder: CoordinatorFolder) -> Report:
    noted, running, certificate = folder.status.values, folder.is_in_use(), ProxyCertificate(folder)
    run, budget = _run(noted.get("run"))
    members = {each.name for each in RunFolder(Path(run["path"])).setup().clients} if run else set()
    return {
        "role": "coordinator",
        "running": running,
        "run": run,
        "sites": [
            {
                "name": site,
                "connected": running and site in noted.get("connected", ()),
                "last_heard": _time(noted.get("last_heard", {}).get(site)),
                "in_run": site in members,
            }
            for site in folder.settings.sites
        ],
        "privacy": budget,
        "certificate": _certificate(certificate.expiry()),
        "renewal_waits_for": certificate.lacking() if certificate.is_pending() else None,
    }


def site_status(folder: SiteFolder) -> Report:
    noted, running, asked = folder.status.values, folder.is_in_use(), folder.settings.privacy
    entries, budget = Ledger(folder.ledger, None).entries(), None
    if entries or asked.epsilon is not None:
        unit = asked.unit if asked.epsilon is not None else entries[-1].unit
        spent = Budget(0, asked.delta, unit).spent_by(entries)
        budget = _budget(spent, asked.epsilon, asked.delta, unit)
    return {
        "role": "site",
        "name": folder.settings.name,
        "running": running,
        "run": _run(noted.get("run"))[0],
        "coordinator": {
            "address": folder.settings.address,
            "connected": running and noted.get("connected") is True,
            "last_heard": _time(noted.get("last_heard")),
        },
        "privacy": budget,
        "certificate": _certificate(noted.get("certificate_expiry")),
    }


def _run(path: str | None) -> tuple[Report | None, Report | None]:
    """The run's progress, and the ε of its finished rounds."""
    if path is None or not (folder := RunFolder(Path(path))).started:
        return None, None
    config = load_config(base=folder.config_values())
    lines = folder.metrics_file.read_bytes().splitlines() if folder.metrics_file.exists() else []
    done, rounds, privacy = (
        json.loads(lines[-1])["round"] if lines else 0,
        config.train.rounds,
        config.privacy,
    )
    run = {"path": path, "method": config.method["name"], "round": done, "rounds": rounds}
    run["finished"] = done == rounds and folder.summary_file.exists()
    if privacy.epsilon is None:
        return run, None
    spent = epsilon_of([noise_multiplier(privacy.epsilon, privacy.delta, rounds)] * done, privacy.delta)
    return run, _budget(spent, privacy.epsilon, privacy.delta, privacy.unit)


def _budget(spent: float, limit: float | None, delta: float, unit: str) -> Report:
    """JSON has no infinity, so an ε without a bound is null."""
    return {"spent": spent if spent < float("inf") else None, "epsilon": limit, "delta": delta, "unit": unit}


def _certificate(expiry: float | None) -> Report | None:
    return None if expiry is None else {"expires": _time(expiry), "days_left": days_left(expiry)}


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
