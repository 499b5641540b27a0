"""Labels clips with a run's model, after reading and preprocessing them as the run did."""

import os

import numpy as np
import torch

from fedgraph.data.arrays import Floats
from fedgraph.data.batching import crop_batches
from fedgraph.data.single_clip import source_layouts
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.ops.backend import check_backend
from fedgraph.prediction.base import BasePredictor
from fedgraph.prediction.description import ModelDescription
from fedgraph.runs.saved_run import SavedRun

# Fewer clips than this take less time on the reference operators than compiling the kernels does.
_CLIPS_WORTH_A_KERNEL = 1000


class Predictor(BasePredictor):
    """Labels clips on the CPU. `fedgraph.load` makes one.

    A clip is the path of a recording in any supported format, or an array of shape
    (frames, joints, 2 or 3) or (persons, frames, joints, 2 or 3).

    Attributes:
        classes: The labels that it can give.
        layout: The joints that the model was trained on.
        model: The network, in evaluation mode. Its logits are not calibrated.
        calibrated: Whether its probabilities are calibrated, and it can tell when a clip is unknown.
        model_digest: That of the run.
        synthetic: Whether it was trained on generated data.
    """

    def __init__(self, run: SavedRun, client: str | None, backend: str = "auto") -> None:
        self.run = run
        self.model = run.model(client, check_backend(backend))
        self._model_for_few = run.model(client, "reference") if backend == "auto" else self.model
        self._preprocessor = Preprocessor(run.config.preprocess, run.layout)
        fit = run.calibration(client)
        description = ModelDescription(
            model=run.config.model.name,
            client=client,
            model_digest=run.checkpoint.model_digest if run.checkpoint else None,
            synthetic=run.setup.synthetic,
            classes=run.classes,
            allowed=run.setup.own_classes.get(client or "", list(range(len(run.classes)))),
            layout=run.layout,
            sources=source_layouts(run.layout, run.setup.file_layouts),
            dataset=run.config.data.dataset,
            rank_people=run.config.data.rank_people,
            persons=self._preprocessor.shape[0],
            flat=bool(self._preprocessor.config.flat),
            bodies=run.setup.bodies,
            temperature=fit.temperature if fit else 1.0,
            limits=fit.limits if fit else None,
        )
        super().__init__(description)

    def _classify(self, clips: list[Floats], total: int) -> tuple[Floats, Floats]:
        model = self.model if total >= _CLIPS_WORTH_A_KERNEL else self._model_for_few
        with torch.no_grad():
            logits = torch.stack([*map(model, crop_batches(clips, self._preprocessor))]).mean(dim=0)
        allowed = self.description.allowed
        logits = logits[:, allowed].double()
        probabilities = np.zeros((len(clips), len(self.classes)))
        probabilities[:, allowed] = (logits / self.description.temperature).softmax(dim=1).numpy()
        return probabilities, logits.numpy()


def load(run: str | os.PathLike[str], client: str | None = None, backend: str = "auto") -> Predictor:
    """A predictor from a finished run's folder: with `client`'s personal model, or else the general one.

    Under the backend `auto`, a few clips go to the reference operators, so that no kernel is compiled.
    """
    return Predictor(SavedRun(run), client, backend)
