"""`fedgraph predict`"""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fedgraph.cli import options
from fedgraph.console import log, stdout
from fedgraph.errors import InputError

if TYPE_CHECKING:
    from fedgraph.prediction import Prediction

Row = dict[str, Any]


def command(
    run: Annotated[Path, Argument(metavar="RUN", help="A finished run's folder.")],
    clips: Annotated[list[str], Argument(metavar="CLIP...", help="Recordings: files, or folders of frames.")],
    client: Annotated[str | None, Option(help="Use this client's personal model.")] = None,
    layout: options.Layout = None,
    window: Annotated[
        int | None, Option(min=1, help="Make a timeline, from windows of this many frames.")
    ] = None,
    stride: Annotated[
        int | None, Option(min=1, help="Frames between windows. Half a window by default.")
    ] = None,
    top: Annotated[int, Option(min=1, help="Give this many of the likeliest classes.")] = 1,
    person: Annotated[
        int | None, Option(min=1, help="The track to label, as `data show` numbers them.")
    ] = None,
    picture_size: Annotated[
        str | None, Option(metavar="WxH", help="For coordinates that are fractions of a picture.")
    ] = None,
    up: Annotated[str | None, Option(help="The clips' upward axis, if it is not the layout's.")] = None,
    length_unit: Annotated[str | None, Option(help="m, cm or mm. Clips are converted to metres.")] = None,
    as_json: options.Json = False,
) -> None:
    """Label recordings with a run's model, read and preprocessed as its training clips were."""
    if stride and not window:
        raise InputError("--stride is the step of a timeline. Add --window FRAMES, or leave it out.")
    reading = {"size": _size(picture_size), "person": person, "up": up, "length_unit": length_unit}
    from fedgraph.prediction import load

    predictor = load(run, client)
    if client is None:
        log.info("Using the run's general model. --client NAME takes a client's own.")
    if predictor.synthetic:
        log.warning("This run was trained on synthetic data, so its labels say nothing of real recordings.")
    rows: list[Row] = []
    failures = []
    for path in clips:
        try:
            if window:
                rows += [
                    {"path": path, "start": each.start, "end": each.end, **_fields(each.prediction, top)}
                    for each in predictor.timeline(path, window, stride, layout, **reading)
                ]
            else:
                rows.append({"path": path, **_fields(predictor.predict(path, layout, **reading), top)})
        except InputError as error:
            failures.append(str(error))
    if rows:
        stdout.print(json.dumps(rows, indent=2) if as_json else "\n".join(_lines(rows)))
    if failures:
        raise InputError("\n".join(dict.fromkeys(failures)))


def _size(text: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+) ?[x×*,] ?(\d+)", text or "", re.IGNORECASE)
    if text and not found:
        raise InputError(f"--picture-size is '{text}'. Write the width and height in pixels, as 1920x1080.")
    return (int(found[1]), int(found[2])) if found else None


def _fields(prediction: "Prediction | None", top: int) -> Row:
    ranked = list(prediction.probabilities.items())[:top] if prediction else []
    label, probability = ranked[0] if ranked else (None, None)
    return {"label": label, "probability": probability} | ({"top": dict(ranked)} if top > 1 else {})


def _lines(rows: list[Row]) -> Iterator[str]:
    """One line a clip. Neighbouring windows with one label share a line, except under --top."""
    width = max(len(row["path"]) for row in rows)
    for (path, label, _), group in groupby(rows, lambda row: (row["path"], row["label"], row.get("top"))):
        alike = list(group)
        frames = f"{alike[0]['start']:>6} to {alike[-1]['end']:<6}  " if "start" in alike[0] else ""
        if label is None:
            answer = "(nobody)"
        else:
            ranked = alike[0].get("top") or {label: mean(row["probability"] for row in alike)}
            answer = ", ".join(f"{name} {probability:.1%}" for name, probability in ranked.items())
        yield f"{path:<{width}}  {frames}{answer}"
