"""Prepares the next batch while the host queues a GPU's work on the current one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from torch_geometric.data import Batch


def prefetched(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches in the same order, each made one ahead in another thread."""
    with ThreadPoolExecutor(1, thread_name_prefix="prefetch") as loader:
        pending = loader.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = loader.submit(next, batches, None)
            yield batch
