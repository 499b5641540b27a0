"""Traces a predictor into an ONNX file, which takes its place only after the self-check."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import onnx_ir
import torch
from onnx_ir.passes import common as passes
from onnxscript.optimizer import fold_constants

from fedgraph.errors import InputError
from fedgraph.export.classifier import ClipClassifier
from fedgraph.export.selfcheck import largest_difference
from fedgraph.files import replacing
from fedgraph.prediction.description import ModelDescription
from fedgraph.prediction.onnx_predictor import INPUT, OUTPUT, OnnxPredictor
from fedgraph.prediction.predictor import Predictor
from fedgraph.version import __version__

# The oldest that torch's exporter writes without a conversion, so that old runtimes can load the file.
OPSET = 18


def export(predictor: Predictor, path: Path) -> float:
    """Write the file, and return its largest difference from `predictor` in the self-check."""
    with replacing(path) as partial:
        # A folder that cannot be written is found before the slow part.
        partial.touch()
        model = _trace(predictor)
        _tidy(model)
        model.producer_name, model.producer_version = "fedgraph", __version__
        model.metadata_props.update(_shareable(predictor).to_metadata())
        onnx_ir.save(model, partial, format="protobuf")
        return largest_difference(OnnxPredictor(partial), predictor)


def _trace(predictor: Predictor) -> onnx_ir.Model:
    example = torch.zeros(3, 40, predictor.layout.num_joints, 3)
    try:
        with _quiet():
            program = torch.onnx.export(
                ClipClassifier(predictor).eval(),
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: "persons", 1: "frames"},),
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(
            f"The model {predictor.description.model} of {predictor.run.path} cannot be exported: {cause}\n"
            "A model must take a plain tensor, as it does if it reads `self.clips(batch)` alone, and must "
            "not branch on the clip's values. `fedgraph predict` works with the run's folder as it is."
        ) from error
    assert program is not None
    return program.model


def _tidy(model: onnx_ir.Model) -> None:
    """The exporter's own optimiser also drops `+ 1e-8` as if it were `+ 0`, which changes answers."""
    passes.InlinePass()(model)
    fold_constants(model, onnx_shape_inference=True)
    onnx_ir.passes.Sequential(
        passes.RemoveUnusedNodesPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),
        passes.NameFixPass(),
        # The exporter notes each node's source lines, with the paths of this machine.
        passes.ClearMetadataAndDocStringPass(),
    )(model)


def _shareable(predictor: Predictor) -> ModelDescription:
    """The file leaves the site, so the training bodies are rounded. No privacy guarantee covers them."""
    bodies = predictor.description.bodies
    if bodies is None or predictor.run.config.privacy.differential:
        return replace(predictor.description, bodies=None)
    spread = {name: round(value, 1) for name, value in bodies.spread.items()}
    return replace(predictor.description, bodies=replace(bodies.rounded(), spread=spread))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and of packages that it could also translate."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
