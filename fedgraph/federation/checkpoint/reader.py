"""Reads checkpoints, and finds the newest one that is intact."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self, cast

from fedgraph.console import log
from fedgraph.errors import InputError
from fedgraph.federation.ensemble import Ensemble
from fedgraph.federation.payload import Payload, decode

FORMAT_VERSION = 1
GENERAL_MODEL = "general"

MANIFEST_FILE = "manifest.json"
SERVER_FILE = "server.safetensors"
SCORES_FILE = "scores.safetensors"
CALIBRATION_FILE = "calibration.json"
METRICS_FILE = "metrics.jsonl"


class DamagedCheckpointError(InputError):
    """A checkpoint's file is missing, or is not what was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing or damaged. Repeat the run's command with --resume to repair it."
        )
        self.path = path


@dataclass(frozen=True)
class Checkpoint:
    """A committed round. Every read is checked against the manifest's SHA-256.

    Attributes:
        seconds: The time that all rounds up to this one took.
        config: The values of the configuration that it was trained with.
        models: After the last round, the file of each client's model, by index, and of `GENERAL_MODEL`.
    """

    path: Path
    round_number: int
    seconds: float
    config: dict[str, Any]
    model_digest: str | None
    models: dict[str, str]
    files: dict[str, str]

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            manifest = json.loads((path / MANIFEST_FILE).read_bytes())
            intact = manifest.pop("sha256") == sha256(json.dumps(manifest).encode())
        except (OSError, ValueError, KeyError, AttributeError, TypeError):
            intact = False
        if not intact:
            raise DamagedCheckpointError(path / MANIFEST_FILE)
        if manifest.pop("format_version") != FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer fedgraph. Upgrade to open it.")
        if manifest["round_number"] != _round_of(path):
            raise DamagedCheckpointError(path / MANIFEST_FILE)
        return cls(path, **manifest)

    def verify(self) -> None:
        for name in self.files:
            self.read(name)

    def server_state(self) -> Payload:
        return decode(self.read(SERVER_FILE))

    def client_state(self, client: int) -> Payload:
        name = client_file(client)
        return decode(self.read(name)) if name in self.files else {}

    def scores(self) -> Payload:
        """The latest `Outcome.scores`, or nothing before the first scoring."""
        return decode(self.read(SCORES_FILE)) if SCORES_FILE in self.files else {}

    def metrics(self) -> str:
        """The text of `metrics.jsonl` up to this round."""
        return self.read(METRICS_FILE).decode()

    def model(self, owner: int | str) -> Ensemble | None:
        name = self.models.get(str(owner))
        return None if name is None else cast(Ensemble, decode(self.read(name)))

    def calibration(self, owner: int | str) -> Payload | None:
        """The fields of the `Calibration` of an owner's model, if it has one."""
        fits = json.loads(self.read(CALIBRATION_FILE)) if CALIBRATION_FILE in self.files else {}
        return fits.get(str(owner))

    def read(self, name: str) -> bytes:
        """The content of one of `files`."""
        try:
            content = (self.path / name).read_bytes()
        except OSError:
            raise DamagedCheckpointError(self.path / name) from None
        if sha256(content) != self.files[name]:
            raise DamagedCheckpointError(self.path / name)
        return content


def readable_checkpoints(folder: Path) -> Iterator[Checkpoint]:
    """Those whose manifest is intact, newest first. This changes nothing, so a run may be going on."""
    for path in round_folders(folder):
        try:
            yield Checkpoint.open(path)
        except DamagedCheckpointError as error:
            log.warning("%s is damaged; trying the round before it.", error.path)


def recover(folder: Path) -> Checkpoint | None:
    """The newest sound checkpoint, or None to start at round 1. Damaged ones are renamed, not deleted."""
    damaged: dict[Path, Path] = {}
    sound = None
    for path in round_folders(folder):
        try:
            checkpoint = Checkpoint.open(path)
            checkpoint.verify()
        except DamagedCheckpointError as error:
            damaged[path] = error.path
        else:
            # The older one is checked too, since the next checkpoint takes files over from it unread.
            sound = sound or checkpoint
    if sound is None and damaged and _round_of(min(damaged)) > 1:
        raise InputError(
            f"Every checkpoint is damaged: {', '.join(map(str, damaged.values()))}. Restore one from a "
            f"backup, or move {folder} away to train from round 1."
        )
    for path, file in damaged.items():
        if sound is not None and sound.round_number > _round_of(path):
            log.warning("%s is damaged. The run goes on from a later checkpoint, which is sound.", file)
        else:
            log.warning("%s is damaged, so round %d will be trained again.", file, _round_of(path))
        names = (path.with_name(f"damaged-{number}-{path.name}") for number in count(1))
        path.rename(next(name for name in names if not name.exists()))
    return sound


def round_folders(folder: Path) -> list[Path]:
    """The committed rounds, newest first."""
    return sorted(folder.glob("round-" + "[0-9]" * 6), reverse=True)


def _round_of(path: Path) -> int:
    return int(path.name.removeprefix("round-"))


def client_file(client: int) -> str:
    return f"client-{client}.safetensors"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
