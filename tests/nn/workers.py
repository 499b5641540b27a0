"""What the spawned processes of the data-parallel test run."""

import copy
import gc

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

FRAMES = 4


def nodes(seed):
    """Two sequences of a five-joint skeleton."""
    return torch.randn(2 * FRAMES * 5, 3, generator=torch.Generator().manual_seed(seed))


def averaged_gradients(layer, rank):
    parallel = DistributedDataParallel(layer)
    # A parameter without a gradient would make the second step fail.
    for _ in range(2):
        parallel.zero_grad()
        parallel(nodes(seed=rank), FRAMES).square().mean().backward()
    return [parameter.grad for parameter in layer.parameters()]


def train_one_rank(rank, layers, folder):
    dist.init_process_group("gloo", init_method=(folder / "rendezvous").as_uri(), rank=rank, world_size=2)
    # Spawning shares the tensors' memory between the ranks.
    gradients = [averaged_gradients(layer, rank) for layer in copy.deepcopy(layers)]
    if rank == 0:
        torch.save(gradients, folder / "gradients.pt")
    # A wrapper that outlives the group frees it while holding the GIL, which Gloo's threads wait for.
    gc.collect()
    dist.destroy_process_group()
