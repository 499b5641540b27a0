"""Logistic regression on fixed features of a clip's motion, the default model of a private run."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from fedgraph.models.base import COORDINATES, SkeletonModel
from fedgraph.skeleton import LayoutLike

_END_FRAMES = 3
_EXCURSION_WEIGHT = 0.6
# At this length of the features, the learning rates that suit the other models suit this one.
_FEATURE_LENGTH = 8.0


class MotionLinear(SkeletonModel):
    """A linear classifier of how much, and which way, each joint and bone moves.

    With x the joints, b the bones, std over frames, and e = x̄ − x̄_ends the mean pose minus that of the
    first and last three frames, a clip's features are

        [unit(centred(√std x)),  unit(centred(std b)),  0.6 · unit(e)],

    scaled to a fixed length. Noise of deviation s on each weight then moves a logit by the same amount for
    every clip, and centring spends none of that length on what all classes share. Nothing is fitted but
    the classifier, which starts at zero. A posture that is held throughout a clip is invisible to it.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"tiny": {}}
    preset_frames: ClassVar[Mapping[str, int]] = {"tiny": 32}
    bones: Tensor

    def __init__(self, layout: LayoutLike, num_classes: int, size: str = "tiny", **options: Any) -> None:
        super().__init__(layout, num_classes, size, **options)
        bones = torch.tensor(self.layout.bones, dtype=torch.long).view(-1, 2)
        self.register_buffer("bones", bones, persistent=False)
        width = COORDINATES * (2 * self.layout.num_joints + len(bones))
        self.classifier = nn.Linear(width, self.num_classes, bias=False)
        nn.init.zeros_(self.classifier.weight)

    def features(self, batch: Data | Tensor) -> Tensor:
        joints = self.clips(batch)
        bones = joints.index_select(3, self.bones[:, 0]) - joints.index_select(3, self.bones[:, 1])
        ends = torch.cat([joints[:, :, :_END_FRAMES], joints[:, :, -_END_FRAMES:]], dim=2)
        excursion = (joints.mean(dim=2) - ends.mean(dim=2)).flatten(2)
        parts = [
            _centred_unit(_deviation(joints).sqrt()),
            _centred_unit(_deviation(bones)),
            _EXCURSION_WEIGHT * F.normalize(excursion, dim=2),
        ]
        # An absent person's features are zero.
        return _FEATURE_LENGTH * F.normalize(torch.cat(parts, dim=2).sum(dim=1), dim=1)


def _deviation(points: Tensor) -> Tensor:
    """From `[clips, persons, frames, points, 3]` to `[clips, persons, points · 3]`."""
    return (points - points.mean(dim=2, keepdim=True)).square().mean(dim=2).sqrt().flatten(2)


def _centred_unit(values: Tensor) -> Tensor:
    return F.normalize(values - values.mean(dim=2, keepdim=True), dim=2)
