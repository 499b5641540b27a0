"""`model-card.md`: what a run's model is, for the people who must approve or use it."""

from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fedgraph.console import log
from fedgraph.data.subjects import SubjectUse
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL
from fedgraph.files import replacing
from fedgraph.report import wording
from fedgraph.report.markdown import markdown_text
from fedgraph.report.view import RunView
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.saved_run import SavedRun

# From this heading on, the card belongs to the user.
_OWN_PART = b"\n## Intended use"

_ENVIRONMENT = Environment(
    loader=PackageLoader("fedgraph.report"),
    finalize=markdown_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters.update(counted=wording.counted, percent=wording.percent)


def write_model_card(run: SavedRun) -> Path:
    """Write the card of a run whose last round is done. What the user filled in is kept."""
    path = RunFolder(run.path).model_card_file
    generated, heading, own = _render(run).encode().partition(_OWN_PART)
    if path.exists():
        _, found, filled_in = path.read_bytes().partition(_OWN_PART)
        if found:
            own = filled_in
        else:
            _move_aside(path)
    with replacing(path) as partial:
        partial.write_bytes(generated + heading + own)
    return path


def _move_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    log.warning(
        "%s had no heading 'Intended use', so it was kept as %s. Copy your text over.", path, kept.name
    )


def _render(run: SavedRun) -> str:
    view, setup = RunView(run), run.setup
    summary = view.summary
    assert run.checkpoint is not None
    party = "simulation"
    if setup.real_sites or "run" in setup.fingerprints or RunFolder(run.path).sites_file.exists():
        party = "site" if "clips" in setup.fingerprints else "coordinator"
    return _ENVIRONMENT.get_template("model_card.md.jinja").render(
        summary=summary,
        config=run.config,
        setup=setup,
        party=party,
        has_general_model=GENERAL_MODEL in run.checkpoint.models,
        calibrated=run.calibration() is not None,
        withheld=wording.scores_withheld(summary),
        clients=[row | {"people": _people_of(run, row["name"])} for row in summary["clients"]],
        late=[client for client in setup.clients if client.first_round > 1],
        people=_people(setup.subjects or []),
        headline=wording.headline(summary, summary["rounds"]),
        results=[
            *wording.class_sentences(summary),
            *wording.duplicate_sentences(summary),
            *wording.scoring_sentences(summary),
        ],
        caveats=wording.data_caveats(summary),
        warnings=view.warnings,
    )


def _people_of(run: SavedRun, client: str) -> dict[str, Any] | None:
    """Subjects are recorded by site, so other kinds of client have no count."""
    uses = run.setup.subjects or []
    if len(run.client_names) == 1:
        return _people(uses)
    return (
        _people([use for use in uses if use.site == client]) if run.config.data.clients_by == "site" else None
    )


def _people(uses: list[SubjectUse]) -> dict[str, Any] | None:
    """The numbers of training and held-out subjects, if every clip has an id."""
    if not uses or not all(use.subject for use in uses):
        return None
    return {
        "train": len({use.subject for use in uses if use.train_clips}),
        "test": len({use.subject for use in uses if use.test_clips}),
    }
