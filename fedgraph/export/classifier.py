"""The module that is exported: a raw clip in, and calibrated probabilities out."""

import torch
from torch import Tensor, nn

from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.export.fourier import FourierByMatrices
from fedgraph.export.preprocessing.preprocess import TensorPreprocessor
from fedgraph.prediction.predictor import Predictor


class ClipClassifier(nn.Module):
    """A predictor's preprocessing, model and temperature."""

    allowed: Tensor

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        description = predictor.description
        preprocessor = Preprocessor(predictor.run.config.preprocess, predictor.layout)
        self.preprocess = TensorPreprocessor(preprocessor, description.max_gap)
        self.model = predictor.model
        self.temperature = description.temperature
        allowed = [index in description.allowed for index in range(len(description.classes))]
        self.register_buffer("allowed", torch.tensor(allowed))

    def forward(self, clip: Tensor) -> Tensor:
        """`[classes]` from `[persons, frames, joints, 3]`. All are NaN if nobody is in the clip."""
        crops, is_somebody = self.preprocess(clip)
        with FourierByMatrices():
            logits = self.model(crops).mean(dim=0) / self.temperature
        probabilities = torch.where(self.allowed, logits, -torch.inf).softmax(dim=0)
        return torch.where(is_somebody, probabilities, torch.nan)
