"""Random streams that depend on what they are for, and never on what ran before."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derive_seed(*keys: int | str) -> int:
    """A 63-bit seed from keys such as (seed, round, client, purpose)."""
    return int.from_bytes(hashlib.sha256(json.dumps(keys).encode()).digest()[:8], "little") >> 1


def random_stream(*keys: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*keys))


@contextmanager
def seeded_torch(*keys: int | str, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators for a block, and give the caller's streams back after it."""
    gpus = [device.index or 0] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(derive_seed(*keys))
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(derive_seed(*keys))
        yield
