"""A model's temperature and limits, fitted from sums that clients can add up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fedgraph.data.arrays import Floats
from fedgraph.federation.calibration.measures import BINS, MEASURES, Limits, reasons_outside
from fedgraph.federation.payload import Payload

TEMPERATURES = 2 ** torch.linspace(-2, 3, 81, dtype=torch.float64)
#: What a client reports. Each is a sum over its training clips, so a federation's is the sum of its clients'.
SUM_SHAPES = {"subjects": (), "losses": (len(TEMPERATURES),), "histograms": (len(MEASURES), BINS)}

# The varied clips are about as hard as a new person's for a model that has seen this many people. With
# fewer it errs more often. Both the number and the power were chosen on validation subjects.
_USUAL_SUBJECTS, _SUBJECT_POWER = 10, 0.4
_MOST_SUBJECTS = 32


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling (Guo et al., arXiv:1706.04599), p = softmax(z / T), and a known clip's limits.

    Attributes:
        limits: The lowest and highest value of each of `MEASURES`. None is no limit.
        subjects: How many people the model was trained on. 0 if they are not named.
    """

    temperature: float
    limits: Limits
    subjects: float

    @classmethod
    def fit(cls, sums: Payload, pooled: "Calibration | None" = None) -> Self:
        """From `training_sums`. A personal model takes the people and the bodies of the `pooled` fit."""
        subjects = pooled.subjects if pooled else float(sums["subjects"])
        people = min(max(subjects, 1), _MOST_SUBJECTS) if subjects else _USUAL_SUBJECTS
        best = float(TEMPERATURES[sums["losses"].argmin()])
        limits = {
            name: measure.limits(counts.numpy())
            for (name, measure), counts in zip(MEASURES.items(), sums["histograms"], strict=True)
        }
        own = cls(best * (_USUAL_SUBJECTS / people) ** _SUBJECT_POWER, limits, subjects)
        return replace(own, limits=pooled.limits | {"top_logit": limits["top_logit"]}) if pooled else own

    def unknown_reasons(self, measured: Mapping[str, Floats]) -> np.ndarray:
        """For each clip of `measure_clips`, why it is unknown, or the empty string."""
        return reasons_outside(self.limits, measured)


def fault_in_sums(sums: Mapping[str, Any]) -> str | None:
    """Why a client's sums must be rejected, or None. A client without a model sends none."""
    shapes = {name: tuple(value.shape) if isinstance(value, Tensor) else None for name, value in sums.items()}
    if sums and (shapes != SUM_SHAPES or any(value.min() < 0 for value in sums.values())):
        return "its sums for calibration are incomplete or negative"
    return None
