"""The loss attack on membership (Yeom et al., arXiv:1709.01604), for whole subjects."""

from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from fedgraph.audit.losses import stored_clients, subject_losses
from fedgraph.audit.rates import auc, rates_at
from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL
from fedgraph.privacy.guarantee import FALSE_POSITIVE_RATE, membership_limits, privacy_figures
from fedgraph.runs.saved_run import SavedRun

# With fewer on a side, the interval of an AUC near 0.5 is wider than about ±0.1.
_ENOUGH_SUBJECTS = 50


def audit(run: SavedRun, client: str | None = None, data: Path | None = None) -> dict[str, Any]:
    """Guess that the subjects with the lowest mean loss were trained on. The keys are in docs/privacy.md."""
    clients = stored_clients(run, data)
    audited, models = _models(run, client)
    losses = subject_losses(clients, models)
    members, others = ([-loss for loss in side] for side in (losses.members, losses.others))
    if not members or not others:
        lacking = "was held out of training altogether" if members else "was trained on"
        raise InputError(
            f"No named subject of {run.path if client is None else repr(client)} {lacking}, so there are not "
            "two groups to tell apart. Audit a run with --split subject, on clips that have subject ids."
        )
    area, (hits, false_alarms) = auc(members, others), rates_at(members, others, FALSE_POSITIVE_RATE)
    privacy = run.config.privacy
    protected = privacy.differential and privacy.unit == "subject" and not privacy.noise_from_seed
    # An initial model may have been trained on the same people, without noise.
    covered = protected and audited == "general" and "initial model" not in run.setup.fingerprints
    estimates = {"auc": area, "true_positive_rate": hits, "false_positive_rate": false_alarms}
    return {
        "run": str(run.path),
        "model": audited,
        "members": len(members),
        "non_members": len(others),
        **{name: estimate.value for name, estimate in estimates.items()},
        **{f"{name}_interval": list(each.interval) for name, each in estimates.items()},
        "privacy": privacy_figures(run.config),
        "auc_limit": membership_limits(run.config)[0] if covered else None,
        "warnings": _warnings(len(members), len(others), false_alarms.interval[1]),
    }


def _models(run: SavedRun, client: str | None) -> tuple[str, dict[str, nn.Module]]:
    """Which model is audited, and the one for each client's clips."""
    # One pass over the clips takes less time than compiling the kernels.
    load = partial(run.model, backend="reference")
    if client is not None:
        return "client", {client: load(client)}
    if run.setup.real_sites:
        # What a site stores as its general model may be its personal one.
        return "each client", dict.fromkeys(run.client_names, load())
    stored = run.checkpoint.models if run.checkpoint else ()
    owners = [name for index, name in enumerate(run.client_names) if str(index) in stored]
    if GENERAL_MODEL in stored or not owners:
        return "general", dict.fromkeys(run.client_names, load())
    return "each client", {name: load(name) for name in owners}


def _warnings(members: int, others: int, most_false_alarms: float) -> list[str]:
    if min(members, others) >= _ENOUGH_SUBJECTS:
        return []
    return [
        f"There are too few subjects for a firm result: {members} trained on and {others} held out, where "
        f"{_ENOUGH_SUBJECTS} of each are needed. The true rate of false positives may be as high as "
        f"{most_false_alarms:.0%}, and people who are simply easy to classify look like members."
    ]
