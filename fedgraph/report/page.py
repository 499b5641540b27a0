"""`report.html`, and its figures as SVG files."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fedgraph.config.fields import flatten
from fedgraph.data.federated import load_federated_data
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.report.breakdown import breakdown_pictures, traffic_pictures
from fedgraph.report.clusters import cluster_pictures
from fedgraph.report.curves import curve_pictures
from fedgraph.report.html import render
from fedgraph.report.skeleton import sample_picture, skeleton_pictures
from fedgraph.report.style import Picture, drawing
from fedgraph.report.view import RunView
from fedgraph.report.wording import (
    class_sentences,
    counted,
    data_caveats,
    duplicate_sentences,
    headline,
    scoring_sentences,
)
from fedgraph.runs.saved_run import SavedRun

_SECTIONS = (curve_pictures, cluster_pictures, breakdown_pictures, skeleton_pictures, traffic_pictures)
# Paths and lists of clients can name a person.
_PRIVATE_KEYS = ("data.path", "data.layout", "model.init_from", "model.init_client", "federation.unseen")


def write_report(run: SavedRun, *, real_names: bool = False, sample: bool = False) -> Path:
    """Write the page of a run, finished or not, and return its path.

    Args:
        real_names: Show subjects' ids in place of pseudonyms.
        sample: Draw one recorded clip. This alone needs the run's data.
    """
    view = RunView(run, real_names)
    with drawing():
        pictures = [picture for section in _SECTIONS for picture in section(view)]
        if sample:
            pictures.append(_sample(run))
    scored_rounds = [record["round"] for record in view.records if record["test"]]
    page = render(
        "run",
        summary=view.summary,
        headline=headline(view.summary, max(scored_rounds, default=view.summary["rounds"])),
        duplicates=duplicate_sentences(view.summary),
        privacy=view.summary.get("privacy_statement"),
        warnings=view.warnings,
        notes=[
            *class_sentences(view.summary),
            *_subject_notes(run, view),
            *scoring_sentences(view.summary),
            *data_caveats(view.summary),
        ],
        planned_rounds=run.config.train.rounds,
        pictures=pictures,
        settings=_shown_settings(run),
        real_names=real_names,
        sample=sample,
    )
    _save_figures(run.path / "figures", pictures)
    write_text(run.path / "report.html", page)
    return run.path / "report.html"


def _subject_notes(run: SavedRun, view: RunView) -> list[str]:
    subjects = len(view.subject_hits())
    who = f"The held-out clips come from {counted(subjects, 'subject')}" if subjects else None
    if who and run.config.data.split in ("subject", "xsub"):
        who += ", none of whom is in the training clips"
    return [f"{who}."] if who else []


def _shown_settings(run: SavedRun) -> dict[str, Any]:
    settings = flatten(asdict(run.config))
    return {key: value for key, value in settings.items() if key not in _PRIVATE_KEYS and value is not None}


def _sample(run: SavedRun) -> Picture:
    data = load_federated_data(run.config.data, run.config.seed)
    if data.store.fingerprint != run.setup.fingerprints.get("clips"):
        raise InputError(f"{run.config.data.path} is not the data that {run.path} used. Leave out --sample.")
    index = int(next(client.train[0] for client in data.clients if len(client.train)))
    upright = replace(run.config.preprocess, normalise="scale", stream="joint", sampling="uniform", frames=32)
    clip = Preprocessor(upright, data.layout)(data.store.clip(index))
    return sample_picture(clip, data.layout, data.classes[data.store.labels[index]])


def _save_figures(folder: Path, pictures: list[Picture]) -> None:
    folder.mkdir(exist_ok=True)
    # An earlier report may have drawn recorded motion, which this one was not asked to show.
    (folder / "sample.svg").unlink(missing_ok=True)
    for picture in pictures:
        picture.save(folder)
