"""A temporal convolutional network, the baseline that uses no graph."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn
from torch_geometric.data import Data

from fedgraph.models.absent import distinct_sequences
from fedgraph.models.base import SkeletonModel, positive_int, positive_ints
from fedgraph.models.options import dropout_rate
from fedgraph.nn.joint_features import JointFeatures
from fedgraph.nn.temporal_readout import TemporalReadout
from fedgraph.skeleton import LayoutLike


class TCN(SkeletonModel):
    """Dilated convolutions along time over all joints at once (after Kim and Reiter, arXiv:1704.04516).

    `JointFeatures`, a `TemporalReadout`, a mean over persons, and a linear classifier. No parameter
    depends on the number of frames or persons. It takes `SkeletonModel`'s arguments, and these as
    `**architecture`:

    Args:
        width: The number of channels.
        dilations: One for each convolution.
        joint_dropout: In training, the chance that a joint is hidden throughout a clip.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "tiny": {"width": 128, "dilations": [2, 4], "joint_dropout": 0.15},
        "small": {"width": 256, "dilations": [1, 2, 4, 8], "joint_dropout": 0.15},
    }
    preset_frames: ClassVar[Mapping[str, int]] = {"tiny": 32, "small": 64}

    def __init__(self, layout: LayoutLike, num_classes: int, size: str = "tiny", **options: Any) -> None:
        super().__init__(layout, num_classes, size, **options)
        plan: dict[str, Any] = {
            "width": positive_int("width", self.architecture["width"]),
            "dilations": positive_ints("dilations", self.architecture["dilations"]),
            "joint_dropout": dropout_rate("joint_dropout", self.architecture["joint_dropout"]),
        }
        self.architecture = plan
        self.joint_features = JointFeatures(self.layout, plan["joint_dropout"], backend=self.backend)
        frame_channels = self.layout.num_joints * JointFeatures.out_channels
        self.readout = TemporalReadout(frame_channels, plan["width"], plan["dilations"], backend=self.backend)
        self.classifier = nn.Linear(self.readout.out_channels, self.num_classes)

    def features(self, batch: Data | Tensor) -> Tensor:
        clips = self.clips(batch)
        sequences, counts = clips.flatten(0, 1), None
        if distinct := distinct_sequences(clips, self.backend):
            sequences, counts = distinct.keep(sequences), distinct.counts
        pooled = self.readout(self.joint_features(sequences, counts), counts).to(clips.dtype)
        if distinct:
            pooled = distinct.expand(pooled)
        return pooled.unflatten(0, clips.shape[:2]).mean(1)
