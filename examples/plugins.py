"""Two methods and a model from outside the package. From the repository's root:

fedgraph run --dataset demo --method examples.plugins:FedAvgM --model examples.plugins:PoseGCN
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv

from fedgraph.methods import FedAvg, Payload, Round, Sum, Trainer, setting
from fedgraph.models import SkeletonModel


class FedAvgM(FedAvg):
    """Momentum on the server: v ← βv + (w̄ − w), then w ← w + v, where w̄ is FedAvg's mean."""

    @dataclass
    class Settings:
        beta: float = setting(0.5, between=(0, 1))

    def update_from_sums(self, state: Payload, sums: Mapping[str, Sum], this_round: Round) -> Payload:
        before, velocity = state["model"], dict(state.get("velocity", {}))
        model = dict(sums["model"].mean)
        # Parameters only: momentum could take a running variance below zero.
        for name in sorted(self.task.names.parameters):
            velocity[name] = self.settings.beta * velocity.get(name, 0) + model[name] - before[name]
            model[name] = before[name] + velocity[name]
        return {"model": model, "velocity": velocity}


class ClippedFedAvg(FedAvg):
    """FedAvg whose clients shorten any gradient that is longer than `max_norm`."""

    @dataclass
    class Settings:
        max_norm: float = setting(1.0, above=0)

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        learner = trainer.learner(message["model"])

        def backward(batch: Batch) -> Tensor:
            loss = learner.backward(batch)
            nn.utils.clip_grad_norm_(learner.parameters.values(), self.settings.max_norm)
            return loss

        trainer.record["steps"] = trainer.fit(learner, backward)
        return {"model": learner.weights()}, state


class PoseGCN(SkeletonModel):
    """A stock PyG layer on the batch's own graph, then each joint's mean over persons and frames."""

    presets: ClassVar = {"tiny": {"width": 16}, "small": {"width": 64}}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        width = self.architecture["width"]
        self.conv = GCNConv(3, width)
        self.norm = nn.BatchNorm1d(width)
        self.classifier = nn.Linear(self.layout.num_joints * width, self.num_classes)

    def features(self, batch: Data) -> Tensor:
        clips = self.clips(batch)  # [clips, persons, frames, joints, 3]
        nodes = self.norm(self.conv(clips.flatten(0, 3), batch.edge_index)).relu()
        return nodes.unflatten(0, clips.shape[:4]).mean(dim=(1, 2)).flatten(1)
