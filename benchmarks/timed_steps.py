"""One side of `cpu_speed`: takes training steps with whichever fedgraph it imports, and prints their times.

python timed_steps.py MODEL SIZE LAYOUT CLIPS PERSONS FRAMES

It takes one step for each line of its input. It uses only names that every release has.
"""

import sys
import time

import torch
import torch.nn.functional as F
from torch_geometric.data import Batch

from fedgraph import models
from fedgraph.data import SkeletonGraph

CLASSES = 11


def main(name: str, size: str, layout: str, clips: int, persons: int, frames: int) -> None:
    torch.manual_seed(0)
    build = getattr(models, name)
    model = build(layout, CLASSES, size, num_frames=frames, num_persons=persons, backend="fused")
    poses = torch.randn(clips, persons, frames, model.layout.num_joints, 3)
    batch = Batch.from_data_list([SkeletonGraph.from_array(clip, layout) for clip in poses])
    labels = torch.randint(CLASSES, (clips,))
    # The rate is small so that steps on random labels cannot lead to infinities or subnormals.
    optimiser = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9, nesterov=True, fused=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        loss = F.cross_entropy(model(batch), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        print(time.perf_counter() - start, loss.item(), flush=True)


if __name__ == "__main__":
    name, size, layout, *sizes = sys.argv[1:]
    main(name, size, layout, *map(int, sizes))
