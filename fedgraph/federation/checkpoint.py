"""Checkpoints: one folder per round, which appears whole or not at all.

Clients' states live here between requests too, so an idle client takes no memory.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

from fedgraph.console import log
from fedgraph.errors import InputError
from fedgraph.federation.coordinator import Outcome
from fedgraph.federation.ensemble import Ensemble
from fedgraph.federation.payload import Payload, decode, digest, encode
from fedgraph.federation.runner import Response
from fedgraph.files import flush_to_disk

FORMAT_VERSION = 1
GENERAL_MODEL = "general"

_MANIFEST = "manifest.json"
_SERVER = "server.safetensors"
_SCORES = "scores.safetensors"
_METRICS = "metrics.jsonl"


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
        models: After the last round, the file of each client's model, by index, and of `GENERAL_MODEL`.
    """

    path: Path
    round_number: int
    seconds: float
    model_digest: str | None
    models: dict[str, str]
    files: dict[str, str]

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            manifest = json.loads((path / _MANIFEST).read_bytes())
            intact = manifest.pop("sha256") == _sha256(json.dumps(manifest).encode())
        except (OSError, ValueError, KeyError, AttributeError, TypeError):
            intact = False
        if not intact:
            raise DamagedCheckpointError(path / _MANIFEST)
        if manifest.pop("format_version") != FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer fedgraph. Upgrade to open it.")
        return cls(path, **manifest)

    def verify(self) -> None:
        for name in self.files:
            self._read(name)

    def server_state(self) -> Payload:
        return decode(self._read(_SERVER))

    def client_state(self, client: int) -> Payload:
        name = _client_file(client)
        return decode(self._read(name)) if name in self.files else {}

    def scores(self) -> Payload:
        """The latest `Outcome.scores`, or nothing before the first scoring."""
        return decode(self._read(_SCORES)) if _SCORES in self.files else {}

    def metrics(self) -> str:
        """The text of `metrics.jsonl` up to this round."""
        return self._read(_METRICS).decode()

    def model(self, owner: int | str) -> Ensemble | None:
        name = self.models.get(str(owner))
        return None if name is None else cast(Ensemble, decode(self._read(name)))

    def _read(self, name: str) -> bytes:
        try:
            content = (self.path / name).read_bytes()
        except FileNotFoundError:
            raise DamagedCheckpointError(self.path / name) from None
        if _sha256(content) != self.files[name]:
            raise DamagedCheckpointError(self.path / name)
        return content


class Draft:
    """The checkpoint of a round in progress. Nothing of it counts until `commit`."""

    def __init__(self, folder: Path, previous: Checkpoint | None) -> None:
        self._previous = previous
        self._number = previous.round_number + 1 if previous else 1
        self._path = folder / "draft"
        self._files: dict[str, str] = {}
        self._models: dict[str, str] = {}
        self.discard()
        self._path.mkdir(parents=True)

    def client_state(self, client: int) -> Payload:
        if _client_file(client) in self._files:
            return decode((self._path / _client_file(client)).read_bytes())
        return self._previous.client_state(client) if self._previous else {}

    def keep(self, response: Response) -> None:
        name = _client_file(response.client)
        had_state = self._previous is not None and name in self._previous.files
        if response.state is not None and (response.state or had_state):
            self._write(name, encode(response.state))
        if response.model is not None:
            self.keep_model(response.client, response.model)

    def keep_model(self, owner: int | str, model: Payload) -> None:
        """Store a model. Owners of equal models share one file."""
        identity = json.dumps([digest(model), model["shares"], model["averaged"]])
        name = self._models[str(owner)] = f"model-{_sha256(identity.encode())[:16]}.safetensors"
        if name not in self._files:
            self._write(name, encode(model))

    def commit(self, outcome: Outcome, seconds: float) -> Checkpoint:
        """Make this round the latest, and delete all but the one before it."""
        earlier_lines = self._previous.metrics() if self._previous else ""
        self._write(_METRICS, f"{earlier_lines}{json.dumps(outcome.record)}\n".encode())
        self._write(_SERVER, encode(outcome.state))
        if outcome.scores is not None:
            self._write(_SCORES, encode(outcome.scores))
        self._inherit_unchanged()
        manifest: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "round_number": self._number,
            "seconds": seconds,
            "model_digest": outcome.model_digest,
            "models": self._models,
            "files": self._files,
        }
        manifest["sha256"] = _sha256(json.dumps(manifest).encode())
        self._write(_MANIFEST, json.dumps(manifest, indent=1).encode())
        flush_to_disk(self._path)
        committed = self._path.rename(self._path.with_name(f"round-{self._number:06d}"))
        flush_to_disk(committed.parent)
        for outdated in _round_folders(committed.parent)[2:]:
            # Renamed first, so that a crash cannot leave half a round under a round's name.
            outdated.rename(self._path)
            self.discard()
        return Checkpoint.open(committed)

    def discard(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)

    def _write(self, name: str, content: bytes) -> None:
        (self._path / name).write_bytes(content)
        flush_to_disk(self._path / name)
        self._files[name] = _sha256(content)

    def _inherit_unchanged(self) -> None:
        if self._previous is None:
            return
        for name, checksum in self._previous.files.items():
            if name in self._files or name in self._previous.models.values():
                continue
            try:
                os.link(self._previous.path / name, self._path / name)
                self._files[name] = checksum
            except OSError:  # a file system without hard links
                self._write(name, self._previous._read(name))


def readable_checkpoints(folder: Path) -> Iterator[Checkpoint]:
    """Those whose manifest is intact, newest first. This changes nothing, so a run may be going on."""
    for path in _round_folders(folder):
        try:
            yield Checkpoint.open(path)
        except DamagedCheckpointError as error:
            log.warning("%s is damaged; trying the round before it.", error.path)


def recover(folder: Path) -> Checkpoint | None:
    """The newest sound checkpoint, or None to start at round 1. Damaged ones are renamed, not deleted."""
    damaged: dict[Path, Path] = {}
    sound = None
    for path in _round_folders(folder):
        try:
            checkpoint = Checkpoint.open(path)
            checkpoint.verify()
        except DamagedCheckpointError as error:
            damaged[path] = error.path
        else:
            sound = checkpoint
            break
    if sound is None and damaged and _round_of(min(damaged)) > 1:
        raise InputError(
            f"Every checkpoint is damaged: {', '.join(map(str, damaged.values()))}. Restore one from a "
            f"backup, or move {folder} away to train from round 1."
        )
    for path, file in damaged.items():
        log.warning("%s is damaged, so round %d will be trained again.", file, _round_of(path))
        path.rename(path.with_name(f"damaged-{len(list(folder.glob('damaged-*'))) + 1}-{path.name}"))
    return sound


def _round_folders(folder: Path) -> list[Path]:
    return sorted(folder.glob("round-" + "[0-9]" * 6), reverse=True)


def _round_of(path: Path) -> int:
    return int(path.name.removeprefix("round-"))


def _client_file(client: int) -> str:
    return f"client-{client}.safetensors"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
