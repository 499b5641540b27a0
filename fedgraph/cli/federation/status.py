"""`fedgraph federation status`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from fedgraph.cli import options
from fedgraph.cli.federation.common import require_extra
from fedgraph.console import stdout


def command(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The coordinator's folder, or a site's.")],
    as_json: options.Json = False,
) -> None:
    """Show the round, who is connected, the privacy budget and the certificate's days left."""
    require_extra()
    from fedgraph.deploy.provisioning.certificates import WARNING_DAYS
    from fedgraph.deploy.provisioning.folders import SiteFolder, party_folder
    from fedgraph.deploy.status import coordinator_status, site_status

    party = party_folder(folder.expanduser())
    report = site_status(party) if isinstance(party, SiteFolder) else coordinator_status(party)
    if as_json:
        print(json.dumps(report, indent=2))
        return
    rows = list(_rows(report, WARNING_DAYS))
    width = max(len(label) for label, _ in rows)
    stdout.print("\n".join(f"{label:{width}}  {text}" for label, text in rows))


def _rows(report: dict[str, Any], warning_days: int) -> Iterator[tuple[str, str]]:
    is_site, run, certificate = report["role"] == "site", report["run"], report["certificate"]
    yield "join" if is_site else "serve", "running" if report["running"] else "not running"
    if run is None:
        yield "Run", "none has begun"
    else:
        state = "finished" if run["finished"] else f"{run['round']} of {run['rounds']} rounds done"
        yield "Run", f"{run['method']}, {state}, in {run['path']}"
    if is_site:
        yield "Coordinator", f"{report['coordinator']['address']}, {_contact(report['coordinator'])}"
    for site in report.get("sites", ()):
        yield (
            f"Site {site['name']}",
            _contact(site) + (", not in the run" if run and not site["in_run"] else ""),
        )
    yield "Privacy", _budget(report["privacy"], "this site's runs" if is_site else "this run")
    if certificate is None:
        yield "Certificate", "not seen yet" if is_site else "tls/proxy.crt cannot be read"
    else:
        days, date = certificate["days_left"], certificate["expires"][:10]
        state = f"expired on {date}" if days < 0 else f"{days} day{'s' * (days != 1)} left, until {date}"
        advice = ". The coordinator must run `fedgraph federation renew`" * (days < warning_days)
        yield "Certificate", state + advice
    if waiting := report.get("renewal_waits_for"):
        yield "Renewal", f"waits for these sites to connect: {', '.join(waiting)}"


def _contact(party: dict[str, Any]) -> str:
    heard = party["last_heard"] and f"last heard {party['last_heard'][:19].replace('T', ' ')} UTC"
    return f"{'connected' if party['connected'] else 'not connected'}, {heard or 'never heard'}"


def _budget(budget: dict[str, Any] | None, scope: str) -> str:
    if budget is None:
        return "no differential privacy"
    spent = "an ε without a bound" if budget["spent"] is None else f"ε = {budget['spent']:.2f}"
    limit = "" if budget["epsilon"] is None else f" of {budget['epsilon']:g}"
    return f"{spent}{limit} spent by {scope}, for each {budget['unit']}, at δ = {budget['delta']:g}"
