"""The Gaussian noise of differential privacy, and the secret key that it is drawn from."""

import hashlib
import hmac
import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from fedgraph.errors import InputError
from fedgraph.files import replacing

_KEY_BYTES = 32


@dataclass(frozen=True)
class Release:
    """One noised answer of one client.

    Attributes:
        content: A digest of the request, the noise's deviation and the exact answer.
    """

    client: str
    round_number: int
    content: str


class NoiseSource(ABC):
    @abstractmethod
    def key_for(self, release: Release) -> bytes:
        """The key from which the noise of `release` is drawn."""


@dataclass(frozen=True)
class SecretNoise(NoiseSource):
    """A repeated release has the same noise, so it tells nothing new. Any other has independent noise.

    Attributes:
        run: What tells this run from any other.
        charge: Called with the release's id and round before any noise is drawn. It may refuse by raising.
    """

    key_file: Path
    run: str
    charge: Callable[[str, int], None] = lambda release_id, round_number: None

    def key_for(self, release: Release) -> bytes:
        about = json.dumps([self.run, release.client, release.round_number, release.content])
        key = hmac.digest(_secret_key(self.key_file), about.encode(), "sha256")
        self.charge(derive(key, "id", 16).hex(), release.round_number)
        return key


@dataclass(frozen=True)
class SeededNoise(NoiseSource):
    """For experiments that others must repeat. Whoever knows the seed can subtract this noise."""

    seed: int

    def key_for(self, release: Release) -> bytes:
        return hashlib.sha256(json.dumps([self.seed, release.client, release.round_number]).encode()).digest()


def derive(key: bytes, purpose: str, length: int) -> bytes:
    """Pseudorandom bytes from SHAKE-256, independent for each purpose."""
    return hashlib.shake_256(key + purpose.encode()).digest(length)


def standard_normal(key: bytes, count: int) -> Tensor:
    """`count` float64 samples. Each has 63 random bits for its size, so the tails reach 9 deviations."""
    bits = torch.from_numpy(np.frombuffer(derive(key, "noise", 8 * count), dtype="<i8").astype(np.int64))
    lower_tail = ((bits & (2**63 - 1)).double() + 0.5) / 2.0**64
    return torch.special.ndtri(lower_tail) * torch.where(bits < 0, 1, -1)


def _secret_key(path: Path) -> bytes:
    """The key in `path`, which is made at its first use and only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            with replacing(path) as partial:
                partial.touch(mode=0o600)
                partial.write_bytes(secrets.token_bytes(_KEY_BYTES))
    if len(key := path.read_bytes()) != _KEY_BYTES:
        raise InputError(
            f"{path}, the secret key of the noise, is damaged. Delete it, and a new one is made."
        )
    return key
