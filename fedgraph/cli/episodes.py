"""`fedgraph episodes`"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fedgraph.cli import options, predictor_options
from fedgraph.cli.predictor_options import load_predictor, model_keys, parse_picture_size
from fedgraph.cli.results import print_table
from fedgraph.console import log, stdout
from fedgraph.errors import InputError
from fedgraph.report.wording import clock, counted, duration, first_frame_sentence, percent

if TYPE_CHECKING:
    from fedgraph.data.recording import Recording
    from fedgraph.prediction import Predictor
    from fedgraph.prediction.episodes.record import Record
    from fedgraph.prediction.episodes.truth import Score
    from fedgraph.prediction.results import Interval


def command(
    run: predictor_options.Run,
    recordings: Annotated[
        list[str], Argument(metavar="RECORDING...", help="Uncut recordings: files, or folders of frames.")
    ],
    client: predictor_options.Client = None,
    out: Annotated[
        Path | None,
        Option(help="The folder to write. By default a new one, called episodes, or with --json none."),
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="MANIFEST", help="Score against the ranges that this manifest labels.")
    ] = None,
    layout: options.Layout = None,
    person: predictor_options.Person = None,
    picture_size: predictor_options.PictureSize = None,
    up: predictor_options.Up = None,
    length_unit: predictor_options.LengthUnit = None,
    fps: predictor_options.Fps = None,
    backend: predictor_options.Backend = "auto",
    threads: predictor_options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find when each activity happens in uncut recordings. Writes a page, CSV files and ELAN files."""
    size = parse_picture_size(picture_size)
    given: dict[str, Any] = {
        "layout": layout,
        "size": size,
        "fps": fps,
        "person": person,
        "up": up,
        "length_unit": length_unit,
    }
    given = {key: value for key, value in given.items() if value is not None}
    from fedgraph.prediction.episodes.finder import find_episodes
    from fedgraph.prediction.episodes.output import PAGE, OutputFolder
    from fedgraph.prediction.episodes.truth import Score, Truth, reading_options
    from fedgraph.report.episodes_page import episodes_page

    paths = list(dict.fromkeys(recordings))
    truth = truth and truth.expanduser()
    folder = None if as_json and out is None else OutputFolder(out, paths, truth)
    predictor = load_predictor(run, client, backend, threads)
    manifest = truth and Truth(truth, predictor.run.config.data, predictor.classes)
    rows = {path: manifest.rows(path, person) if manifest else [] for path in paths}

    records, entries, scores, doubts, failures = [], [], [], [], {}
    for path in paths:
        try:
            recording = predictor.read(path, **reading_options(rows[path]) | given)
            true = manifest.episodes(rows[path], recording) if manifest else None
            record = find_episodes(predictor, recording, path)
        except InputError as error:
            failures[path] = str(error)
            continue
        records.append(record)
        doubts += [(path, recording.name, text) for text in _doubts(predictor, recording)]
        entries.append(asdict(record) | model_keys(predictor))
        if true is not None:
            scores.append(Score.of(record.episodes, true, recording))
            entries[-1] |= {"truth": [*map(asdict, true)], "score": scores[-1].to_dict()}

    if records:
        cautions = list(_cautions(predictor, records))
        for caution in cautions:
            log.warning("%s", caution)
        if as_json:
            stdout.print(json.dumps(entries, indent=2))
        else:
            _print(records, scores)
        if folder:
            cautions += [text.replace(name, folder.names[path], 1) for path, name, text in doubts]
            cautions += _page_cautions(predictor, list(failures))
            folder.write(records, episodes_page(entries, folder.names, _model_name(predictor), cautions))
            log.info("Open %s. The CSV and ELAN files are beside it.", folder.path / PAGE)
    if failures:
        raise InputError("\n".join(dict.fromkeys(failures.values())))


def _cautions(predictor: "Predictor", records: list["Record"]) -> Iterator[str]:
    """The warnings that the page repeats."""
    from fedgraph.data.uncut import ASSUMED_FPS
    from fedgraph.prediction.episodes.finder import activities

    if activities(predictor.classes) == predictor.classes:
        yield (
            "The model has not learned what lies between activities, so it takes every pause for one of "
            "them. Train it on uncut recordings, with --set data.background=true."
        )
    if names := {Path(record.path).name: None for record in records if record.fps is None}:
        yield (
            f"The frame rate of {', '.join(names)} is not known. The model and the ELAN file take it to be "
            f"{ASSUMED_FPS:g} a second, and are wrong if it is not. Give it with --fps."
        )


def _doubts(predictor: "Predictor", recording: "Recording") -> list[str]:
    """The warnings about one recording that the page repeats. Those of `Predictor.read` are logged by it."""
    from fedgraph.data.uncut import count_people

    doubts = [each.message for each in recording.notices if each.kind in ("missing_limbs", "frame_rate")]
    people, seen = count_people(recording), predictor.run.config.preprocess.persons or 1
    if people > seen:
        doubts.append(
            f"{recording.name} has {people} people in it, and the episodes are of the first "
            f"{'one' if seen == 1 else seen} that `fedgraph data show` draws. Choose another with --person."
        )
        log.warning("%s", doubts[-1])
    return doubts


def _page_cautions(predictor: "Predictor", unread: list[str]) -> Iterator[str]:
    """Those that the terminal has in other words."""
    if predictor.synthetic:
        yield "The model was trained on synthetic data, so its labels say nothing of real recordings."
    if not predictor.calibrated:
        yield "This model cannot tell when a movement is new to it, and “How sure” is only a rough guide."
    for path in unread:
        yield f"{Path(path).name} could not be read, and is not shown."


def _model_name(predictor: "Predictor") -> str:
    whose = f"the model of {predictor.client}" if predictor.client else "the general model"
    return f"{whose} in the run {predictor.run.path.resolve().name}"


def _print(records: list["Record"], scores: list["Score"]) -> None:
    from fedgraph.prediction.episodes.truth import Score

    for at, record in enumerate(records):
        whole = duration(record.whole.end - record.whole.start, record.fps)
        stdout.print(f"{record.path}: {counted(len(record.episodes), 'episode')} in {whole}")
        stretches: list[tuple[Any, str, float | None]] = [
            *((each, each.label, each.probability) for each in record.episodes),
            *((each, "(unknown movement)", None) for each in record.unknown),
            *((each, "(nobody in view)", None) for each in record.nobody),
        ]
        if note := first_frame_sentence(record.whole.start, record.fps):
            stdout.print(note)
        if stretches:
            stretches.sort(key=lambda each: each[0].start)
            header = ["Activity", *(("From", "To") if record.fps else ()), "Frames", "Probability"]
            print_table(header, ([name, *_times(each), percent(share)] for each, name, share in stretches))
        if totals := [each for each in record.totals if each.count]:
            rows = ([each.label, str(each.count), duration(each.frames, record.fps)] for each in totals)
            print_table(["Activity", "Episodes", "Total"], rows)
        if scores:
            stdout.print(f"{_score_line(scores[at])}\n")
    if len(scores) > 1:
        stdout.print(f"All {len(scores)} recordings. {_score_line(Score.total(scores))}")


def _times(stretch: "Interval") -> list[str]:
    seconds = [clock(each) for each in (stretch.start_seconds, stretch.end_seconds) if each is not None]
    return [*seconds, f"{stretch.start}-{stretch.end}"]


def _score_line(score: "Score") -> str:
    return (
        f"Segment F1 is {score.segment_f1:.2f}: {score.matched_episodes} of the {score.found_episodes} "
        f"episodes found match one of the {score.true_episodes} true ones. "
        f"Frame accuracy is {percent(score.frame_accuracy)}."
    )
