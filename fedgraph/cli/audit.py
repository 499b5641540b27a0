"""`fedgraph audit`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fedgraph.cli import options
from fedgraph.cli.results import print_table
from fedgraph.console import log, stdout
from fedgraph.report.wording import counted

_MODELS = {
    "general": "the general model",
    "client": "the client's model",
    "each client": "each client's own model",
}
_ROWS = {
    "auc": ("AUC (0.5 is guessing)", ".2f"),
    "true_positive_rate": ("Training subjects recognised", ".0%"),
    "false_positive_rate": ("Held-out subjects wrongly named", ".0%"),
}


def command(
    folder: Annotated[Path, Argument(metavar="RUN", help="A finished run's folder.")],
    client: Annotated[str | None, Option(help="Audit this client's model, on its subjects.")] = None,
    data: Annotated[Path | None, Option(help="The run's data, if it has moved.")] = None,
    as_json: options.Json = False,
) -> None:
    """Measure how well a run's model tells who it was trained on. Needs the data."""
    from fedgraph.audit.membership import audit
    from fedgraph.runs.saved_run import SavedRun

    result = audit(SavedRun(folder), client, data)
    for warning in result["warnings"]:
        log.warning("%s", warning)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        _print(result)


def _print(result: dict[str, Any]) -> None:
    stdout.print(
        f"Telling {counted(result['members'], 'training subject')} from {result['non_members']} held out, "
        f"by their mean loss under {_MODELS[result['model']]}"
    )
    rows = [
        [name, f"{result[key]:{form}}", " to ".join(f"{end:{form}}" for end in result[f"{key}_interval"])]
        for key, (name, form) in _ROWS.items()
    ]
    print_table(["", "Measured", "95% interval"], rows)
    if result["auc_interval"][0] > 0.5:
        stdout.print("The attack does better than guessing.")
    else:
        stdout.print("The attack is not shown to beat guessing. That is no proof: a stronger one might.")
    if result["auc_limit"] is not None:
        stdout.print(f"The run's guarantee limits any attack's expected AUC to {result['auc_limit']:.2f}.")
