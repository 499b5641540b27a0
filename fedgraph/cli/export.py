"""`fedgraph export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from fedgraph.cli import predictor_options
from fedgraph.cli.predictor_options import load_predictor, require_onnx
from fedgraph.console import stdout
from fedgraph.errors import InputError


def command(
    run: predictor_options.Run,
    out: Annotated[Path, Option(metavar="MODEL.onnx", help="The file to write, or to replace.")],
    client: predictor_options.Client = None,
) -> None:
    """Write a run's model, with its preprocessing and calibration, as one ONNX file.

    The file is written only if it answers as `fedgraph predict` does. Needs the extra `onnx`.
    """
    out = out.expanduser()
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as {out / 'model.onnx'}.")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out {out} does not end in .onnx, by which `predict` knows it. Add that ending.")
    if not out.parent.is_dir():
        raise InputError(f"--out {out} is in a folder that does not exist. Create {out.parent} first.")
    require_onnx("onnx_ir", "onnxruntime", "onnxscript")
    from fedgraph.export.writer import export

    predictor = load_predictor(run, client, "reference", None)
    difference = export(predictor, out)
    layout = predictor.layout
    stdout.print(
        f"Wrote {out} ({out.stat().st_size / 1e6:.2f} MB). It takes clips of layout '{layout.name}': "
        f"(persons, frames, {layout.num_joints}, 3), with {layout.up} up.\n"
        f"On generated clips, its probabilities are within {difference:.0e} of those of `predict`."
    )
