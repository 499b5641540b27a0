"""The bytes moved and the launches in a paper-size training step in bfloat16, counted without a GPU.

python -m benchmarks.gpu_counts
"""

from typing import NamedTuple

import torch

from fedgraph.bench.model_cases import CLASSES, eager_twin, training_step
from fedgraph.data.batching import collate
from fedgraph.data.transfer import to_device
from fedgraph.models import STGAT, FreqMixFormer
from tests.gpu.simulated import GPU, simulated_gpu

MODELS = {"stgat": STGAT, "freqmixformer": FreqMixFormer}
CLIPS = 32


class Counts(NamedTuple):
    bytes: int
    launches: int
    waits: list[str]
    nondeterministic: list[str]


def step_counts(name: str, variant: str, absent: bool) -> Counts:
    """`variant` is `eager` or a backend. With `absent`, one clip in five has a second person."""
    model = MODELS[name]("ntu25", CLASSES, "paper", backend="reference" if variant == "eager" else variant)
    clips = torch.ones(CLIPS, 2, model.num_frames, model.layout.num_joints, 3)
    if absent:
        clips[torch.arange(CLIPS) % 5 > 0, 1] = 0
    network = eager_twin(model) if variant == "eager" else model
    with simulated_gpu(storage="meta") as gpu:
        inputs = clips.to(GPU) if variant == "eager" else to_device(collate(clips.numpy(), model.layout), GPU)
        labels = torch.zeros(CLIPS, dtype=torch.long, device=GPU)
        step = training_step(network.to(GPU), inputs, labels, torch.bfloat16).step
        step()  # the first step also makes the optimiser's state
        gpu.clear()
        step()
    return Counts(gpu.bytes.total(), gpu.launches.total(), gpu.waits, gpu.nondeterministic)


def main() -> None:
    for name in MODELS:
        for variant, absent in [("eager", False), ("fused", False), ("fused", True), ("reference", False)]:
            counts, label = step_counts(name, variant, absent), variant + ", absent persons" * absent
            print(f"{name:14} {label:22} {counts.bytes / 1e9:6.1f} GB {counts.launches:6} launches")


if __name__ == "__main__":
    main()
