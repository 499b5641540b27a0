"""The options of the commands that label recordings, and the predictor that they choose."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fedgraph.console import log
from fedgraph.errors import InputError

if TYPE_CHECKING:
    from fedgraph.prediction import Predictor
    from fedgraph.prediction.base import BasePredictor

Run = Annotated[Path, Argument(metavar="RUN", help="A finished run's folder.")]
Client = Annotated[str | None, Option(help="Use this client's personal model.")]
Person = Annotated[int | None, Option(min=1, help="The track to label, as `data show` numbers them.")]
PictureSize = Annotated[
    str | None, Option(metavar="WxH", help="For coordinates that are fractions of a picture.")
]
Up = Annotated[str | None, Option(help="The clips' upward axis, if it is not the layout's.")]
LengthUnit = Annotated[str | None, Option(help="m, cm or mm. Clips are converted to metres.")]
Fps = Annotated[float | None, Option(help="Frame numbers a second. It replaces a rate that a file states.")]
Backend = Annotated[str, Option(help="auto, fused or reference. auto compiles no kernel for a few clips.")]
Threads = Annotated[int | None, Option(min=1, help="CPU threads. By default, one for each core.")]


def parse_picture_size(text: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+) ?[x×*,] ?(\d+)", text or "", re.IGNORECASE)
    if text and not found:
        raise InputError(f"--picture-size is '{text}'. Write the width and height in pixels, as 1920x1080.")
    return (int(found[1]), int(found[2])) if found else None


def load_predictor(run: Path, client: str | None, backend: str, threads: int | None) -> "Predictor":
    """Load the model, and say which one it is and what it lacks."""
    if find_spec("torch") is None:
        raise InputError(
            f"{run} is no .onnx file, and a run's folder needs torch, which this environment lacks. "
            "Give `predict` a file of `fedgraph export`, or install fedgraph with `pip install .`."
        )
    import torch

    from fedgraph.prediction import load

    if threads is not None:
        torch.set_num_threads(threads)
    predictor = load(run, client, backend)
    if client is None:
        log.info("Using the run's general model. --client NAME takes a client's own.")
    config = predictor.run.config
    if not config.federation.calibrate:
        remedy = "To get one, train again with --set federation.calibrate=true."
    elif config.privacy.differential and client is None:
        remedy = "Under differential privacy, only a client's own model has one, which is not private."
    else:
        remedy = "Only the clients that trained have one. Name one with --client, or use a site's folder."
    _warn_of_model(predictor, remedy)
    return predictor


def load_exported(path: Path, client: str | None, backend: str, threads: int | None) -> "BasePredictor":
    """Load a file of `fedgraph export`, without torch, and say what its model lacks."""
    require_onnx("onnxruntime")
    from fedgraph.prediction.onnx_predictor import OnnxPredictor

    if backend != "auto":
        raise InputError(f"--backend chooses torch's operators, and {path} runs without them. Leave it out.")
    predictor = OnnxPredictor(path, threads)
    if client not in (None, predictor.client):
        held = "the general model" if predictor.client is None else f"the model of '{predictor.client}'"
        raise InputError(
            f"{path} holds only {held}. Leave out --client, or export the run again with --client {client}."
        )
    _warn_of_model(predictor, "To get one, export a model that has one.")
    return predictor


def require_onnx(*modules: str) -> None:
    """Refuse to go on without these modules of the extra `onnx`."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(
            f"ONNX files need the extra `onnx`, and this environment lacks {' and '.join(missing)}. "
            "In fedgraph's source folder, run `pip install '.[onnx]'`."
        )


def _warn_of_model(predictor: "BasePredictor", calibration_remedy: str) -> None:
    if predictor.synthetic:
        log.warning("This run was trained on synthetic data, so its labels say nothing of real recordings.")
    if not predictor.calibrated:
        log.warning(
            "This model has no calibration, so its probabilities are raw and it cannot tell when a clip is "
            "unknown. %s",
            calibration_remedy,
        )


def model_keys(predictor: "BasePredictor") -> dict[str, Any]:
    """The keys by which JSON output names its model."""
    return {
        "model": predictor.description.model,
        "client": predictor.client,
        "model_digest": predictor.model_digest,
        "calibrated": predictor.calibrated,
    }
