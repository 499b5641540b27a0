"""Writes checkpoints. Clients' states stay in them between requests, so idle clients take no memory."""

import json
import os
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from fedgraph.federation.checkpoint.reader import (
    CALIBRATION_FILE,
    FORMAT_VERSION,
    GENERAL_MODEL,
    MANIFEST_FILE,
    METRICS_FILE,
    SCORES_FILE,
    SERVER_FILE,
    Checkpoint,
    DamagedCheckpointError,
    client_file,
    round_folders,
    sha256,
)
from fedgraph.federation.coordinator import Outcome
from fedgraph.federation.payload import Payload, decode, digest, encode
from fedgraph.federation.runner import Response
from fedgraph.files import flush_to_disk

_UNCOMMITTED = "draft"
_FLUSHING_THREADS = 4


def remove_old_rounds(folder: Path) -> None:
    """Delete all but the last two committed rounds."""
    shutil.rmtree(folder / _UNCOMMITTED, ignore_errors=True)
    for outdated in round_folders(folder)[2:]:
        # Renamed first, so that a crash cannot leave half a round under a round's name.
        shutil.rmtree(outdated.rename(folder / _UNCOMMITTED), ignore_errors=True)


class CheckpointWriter:
    """The checkpoint of a round in progress, as a context manager. Nothing of it counts until `commit`."""

    def __init__(self, folder: Path, previous: Checkpoint | None) -> None:
        self._previous = previous
        self._number = previous.round_number + 1 if previous else 1
        self._path = folder / _UNCOMMITTED
        self._files: dict[str, str] = {}
        self._models: dict[str, str] = {}
        self._calibrations: dict[str, Payload] = {}
        # Files are flushed in the background while the next client trains.
        self._flusher = ThreadPoolExecutor(_FLUSHING_THREADS, "fedgraph-flush")
        self._flushes: list[Future[None]] = []

    def __enter__(self) -> Self:
        shutil.rmtree(self._path, ignore_errors=True)
        self._path.mkdir(parents=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._flusher.shutdown(cancel_futures=True)
        shutil.rmtree(self._path, ignore_errors=True)

    def client_state(self, client: int) -> Payload:
        name = client_file(client)
        if name not in self._files:
            return self._previous.client_state(client) if self._previous else {}
        return decode((self._path / name).read_bytes())

    def keep(self, response: Response) -> None:
        name = client_file(response.client)
        had_state = name in self._files or (self._previous is not None and name in self._previous.files)
        if response.state is not None and (response.state or had_state):
            self._write(name, encode(response.state))
        if response.model is not None:
            self.keep_model(response.client, response.model, response.calibration)

    def keep_model(self, owner: int | str, model: Payload, calibration: Payload | None = None) -> None:
        """Store a model. Owners of equal models share one file."""
        if calibration is not None:
            self._calibrations[str(owner)] = calibration
        identity = json.dumps([digest(model), model["shares"], model["averaged"]])
        name = self._models[str(owner)] = f"model-{sha256(identity.encode())[:16]}.safetensors"
        if name not in self._files:
            self._write(name, encode(model))

    def commit(self, outcome: Outcome, seconds: float, config: dict[str, Any]) -> Checkpoint:
        """Make this round the latest, and delete all but the one before it."""
        earlier_lines = self._previous.read(METRICS_FILE) if self._previous else b""
        self._write(METRICS_FILE, earlier_lines + f"{json.dumps(outcome.record)}\n".encode())
        self._write(SERVER_FILE, encode(outcome.state))
        if outcome.scores is not None:
            self._write(SCORES_FILE, encode(outcome.scores))
        if outcome.calibration is not None:
            self._calibrations[GENERAL_MODEL] = outcome.calibration
        if self._calibrations:
            self._write(CALIBRATION_FILE, json.dumps(self._calibrations).encode())
        if self._previous is not None:
            self._inherit_unchanged(self._previous)
        manifest: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "round_number": self._number,
            "seconds": seconds,
            "config": config,
            "model_digest": outcome.model_digest,
            "models": self._models,
            "files": self._files,
        }
        manifest["sha256"] = sha256(json.dumps(manifest).encode())
        self._write(MANIFEST_FILE, json.dumps(manifest).encode())
        flush_to_disk(self._path)
        for flush in self._flushes:
            flush.result()
        committed = self._path.rename(self._path.with_name(f"round-{self._number:06d}"))
        flush_to_disk(committed.parent)
        remove_old_rounds(committed.parent)
        return Checkpoint.open(committed)

    def _write(self, name: str, content: bytes) -> None:
        (self._path / name).write_bytes(content)
        self._flushes.append(self._flusher.submit(flush_to_disk, self._path / name))
        self._files[name] = sha256(content)

    def _inherit_unchanged(self, previous: Checkpoint) -> None:
        """Carry over the files of clients that did not train in this round.

        The two checkpoints that are kept share no file, so that one bad block cannot spoil both. Where
        the checkpoint about to be deleted has the same file, it is linked from there to save a write.
        """
        oldest = None
        with suppress(DamagedCheckpointError):
            oldest = Checkpoint.open(self._path.with_name(f"round-{self._number - 2:06d}"))
        for name, checksum in previous.files.items():
            if name in self._files or name in (*previous.models.values(), CALIBRATION_FILE):
                continue
            if oldest is not None and oldest.files.get(name) == checksum:
                with suppress(OSError):  # a file system without hard links
                    os.link(oldest.path / name, self._path / name)
                    self._files[name] = checksum
            if name not in self._files:
                self._write(name, previous.read(name))
