"""Labels clips with a file of `fedgraph export`, on ONNX Runtime and without torch."""

import os
from pathlib import Path

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.errors import InputError
from fedgraph.prediction.base import BasePredictor
from fedgraph.prediction.description import ModelDescription

INPUT, OUTPUT = "clip", "probabilities"
_ERRORS_ONLY = 3


class OnnxPredictor(BasePredictor):
    """Reads clips and judges them as the run's `Predictor` does. The file does all that lies between."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        # ONNX Runtime's builds send usage data to their makers, unless this is set before they are loaded.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        if not path.is_file():
            raise InputError(f"There is no model at {path}. Check the path, or run `fedgraph export`.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = _ERRORS_ONLY
        content = path.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no other common class.
            raise InputError(
                f"ONNX Runtime {onnxruntime.__version__} cannot load {path}: {str(error).strip()}\n"
                "If the file is damaged, copy or export it again."
            ) from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        super().__init__(ModelDescription.from_metadata(metadata, str(path)))

    def probabilities(self, clip: Floats) -> Floats:
        """The file's own answer for (persons, frames, joints, 3) in its layout."""
        return self._session.run([OUTPUT], {INPUT: np.ascontiguousarray(clip, np.float32)})[0]

    def _classify(self, clips: list[Floats], total: int) -> tuple[Floats, Floats]:
        probabilities = np.stack([self.probabilities(clip) for clip in clips]).astype(np.float64)
        # This gives the logits up to a constant, which the limit on the top logit ignores.
        allowed = probabilities[:, self.description.allowed].clip(min=np.finfo(np.float32).tiny)
        return probabilities, self.description.temperature * np.log(allowed)
