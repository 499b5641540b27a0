"""The peak memory of an epoch over a `SkeletonDataset` with two workers, for few clips and for many.

    python -m benchmarks.dataset_memory [--clips 20000]

The clips are generated at the sizes of NTU RGB+D, and their store takes 33 MB a thousand under TMPDIR. They
repeat twenty files, so the warnings about duplicates are expected.
"""

import argparse
import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.ntu_store import write_raw

FEW_CLIPS = 2000
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def build(folder: Path, count: int) -> None:
    from fedgraph.config.data import DataConfig
    from fedgraph.data.federated import load_federated_data

    write_raw(folder, count)
    load_federated_data(DataConfig("ntu120", str(folder)), 0)


def epoch(folder: Path) -> tuple[int, int, int]:
    """The number of clips, and the peak resident bytes of this process and of its largest worker."""
    from torch_geometric.loader import DataLoader

    import fedgraph.transforms as T
    from fedgraph.data import SkeletonDataset

    transform = T.Compose([T.Normalise(), T.SampleFrames(32)])
    train = SkeletonDataset("ntu120", folder, transform=transform)
    loader = DataLoader(train, 32, shuffle=True, num_workers=2, multiprocessing_context="fork")
    clips = sum(batch.num_graphs for batch in loader)
    own, workers = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return clips, own.ru_maxrss * RSS_UNIT, workers.ru_maxrss * RSS_UNIT


def peaks(count: int) -> tuple[int, int]:
    with tempfile.TemporaryDirectory() as scratch:
        data, cache = Path(scratch, "data"), Path(scratch, "cache")
        data.mkdir()
        os.environ["FEDGRAPH_CACHE"] = str(cache)
        # Each step has a process of its own, since a peak cannot be reset.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            pool.submit(build, data, count).result()
            clips, own, worker = pool.submit(epoch, data).result()
        stored = sum(path.stat().st_size for path in cache.glob("stores/*/*"))
    sizes = f"store {stored / 2**20:.0f} MiB: peak {own / 2**20:.0f} MiB, a worker's {worker / 2**20:.0f} MiB"
    print(f"{count:7,} clips, {clips:,} read, {sizes}")
    return own, worker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clips", type=int, default=20_000)
    few, many = (peaks(count) for count in (FEW_CLIPS, parser.parse_args().clips))
    print(f"{many[0] / few[0]:.2f}x the peak of {FEW_CLIPS} clips, and {many[1] / few[1]:.2f}x in a worker")


if __name__ == "__main__":
    main()
