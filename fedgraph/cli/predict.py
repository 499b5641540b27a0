"""`fedgraph predict`"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fedgraph.cli import options, predictor_options
from fedgraph.cli.predictor_options import load_exported, load_predictor, model_keys, parse_picture_size
from fedgraph.console import stdout
from fedgraph.errors import InputError

if TYPE_CHECKING:
    from fedgraph.prediction import Prediction, Window

Row = dict[str, Any]


def command(
    run: Annotated[
        Path, Argument(metavar="RUN", help="A finished run's folder, or a .onnx file of `fedgraph export`.")
    ],
    clips: Annotated[list[str], Argument(metavar="CLIP...", help="Recordings: files, or folders of frames.")],
    client: predictor_options.Client = None,
    layout: options.Layout = None,
    window: Annotated[
        int | None, Option(min=1, help="Label windows of this many of the frames that a file holds.")
    ] = None,
    stride: Annotated[
        int | None, Option(min=1, help="Frames between windows. Half a window by default.")
    ] = None,
    top: Annotated[int, Option(min=1, help="Give this many of the likeliest classes.")] = 1,
    person: predictor_options.Person = None,
    picture_size: predictor_options.PictureSize = None,
    up: predictor_options.Up = None,
    length_unit: predictor_options.LengthUnit = None,
    fps: predictor_options.Fps = None,
    backend: predictor_options.Backend = "auto",
    threads: predictor_options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Label recordings with a run's model, read and preprocessed as its training clips were."""
    if stride and not window:
        raise InputError("--stride is the step of a timeline. Add --window FRAMES, or leave it out.")
    size = parse_picture_size(picture_size)
    reading = {"size": size, "fps": fps, "person": person, "up": up, "length_unit": length_unit}
    run = run.expanduser()
    is_exported = run.suffix.lower() == ".onnx" and not run.is_dir()
    predictor = (load_exported if is_exported else load_predictor)(run, client, backend, threads)
    rows: list[Row] = []
    failures = []
    for path in clips:
        try:
            if window:
                found = [
                    _frames(each) | _answer(each.prediction, top)
                    for each in predictor.timeline(path, window, stride, layout, **reading)
                ]
            else:
                prediction = predictor.predict(path, layout, **reading)
                found = [{"seconds": prediction.seconds} | _answer(prediction, top)]
            rows += [{"path": path} | row | model_keys(predictor) for row in found]
        except InputError as error:
            failures.append(str(error))
    if rows:
        stdout.print(json.dumps(rows, indent=2) if as_json else "\n".join(_lines(rows)))
    if failures:
        raise InputError("\n".join(dict.fromkeys(failures)))


def _frames(window: "Window") -> Row:
    keys = ("start", "end", "start_seconds", "end_seconds")
    return {key: getattr(window, key) for key in keys} | {
        "labelled": window.labelled and vars(window.labelled)
    }


def _answer(prediction: "Prediction | None", top: int) -> Row:
    ranked = list(prediction.probabilities.items())[:top] if prediction else []
    label, probability = ranked[0] if ranked else (None, None)
    return {
        "label": label,
        "probability": probability,
        **({"top": dict(ranked)} if top > 1 else {}),
        "known": prediction and prediction.known,
        "unknown_reason": prediction and prediction.unknown_reason,
    }


def _lines(rows: list[Row]) -> Iterator[str]:
    """One line for each row of the JSON, in columns."""
    table = [(row["path"], *_place(row), _verdict(row), _window(row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(
            cell.ljust(width) for cell, width in zip(cells, widths, strict=True) if width
        ).rstrip()


def _place(row: Row) -> tuple[str, str]:
    """The frames that take the row's label, and their time."""
    if "labelled" not in row:
        return "", "" if row["seconds"] is None else f"{row['seconds']:.2f} s"
    part = row["labelled"]
    time = (
        "" if part["start_seconds"] is None else "{start_seconds:7.2f} to {end_seconds:.2f} s".format(**part)
    )
    return "{start:>6} to {end}".format(**part), time


def _verdict(row: Row) -> str:
    if row["label"] is None:
        return "(nobody)"
    ranked = row.get("top") or {row["label"]: row["probability"]}
    answer = ", ".join(f"{name} {probability:.1%}" for name, probability in ranked.items())
    return f"(unknown: {row['unknown_reason']}; nearest is {answer})" if row["known"] is False else answer


def _window(row: Row) -> str:
    """The frames that the model saw, where those are more than the frames that take its label."""
    part = row.get("labelled")
    is_wider = part and (part["start"], part["end"]) != (row["start"], row["end"])
    return f"from window {row['start']} to {row['end']}" if is_wider else ""
