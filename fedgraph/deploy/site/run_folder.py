"""A site's folder of one run. Once finished, `predict` reads it as a run with one client."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from fedgraph.config import RunConfig
from fedgraph.deploy.site.state_store import StateStore
from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import (
    GENERAL_MODEL,
    METRICS_FILE,
    Checkpoint,
    round_folders,
    sha256,
)
from fedgraph.federation.checkpoint.writer import CheckpointWriter
from fedgraph.federation.coordinator import Outcome
from fedgraph.federation.payload import Payload, decode, digest, encode
from fedgraph.federation.record import Record, round_record, scores_record
from fedgraph.federation.runner import Request, Response
from fedgraph.files import replacing, write_text
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.setup import Setup
from fedgraph.runs.summary import write_results
from fedgraph.training.weights import Weights

_INITIAL_FILE = "initial.safetensors"


def initial_weights(folder: Path, wanted_digest: str, sent: Weights | None) -> Weights:
    """The weights that the run starts from, which the coordinator sends only until it has an answer."""
    path, weights = folder / _INITIAL_FILE, sent
    if weights is None and path.is_file():
        weights = decode(path.read_bytes())
    if weights is None or digest(weights) != wanted_digest:
        raise InputError(f"{path} is missing or damaged. Join with the --out that the run began with.")
    return weights


class SiteRun:
    """Opens the folder, or starts it. `setup.fingerprints` distinguishes this run from any other."""

    def __init__(
        self, path: Path, config: RunConfig, setup: Setup, sent_weights: Weights | None = None
    ) -> None:
        self.folder, self.states = RunFolder(path), StateStore(path / "state")
        self._config, self._setup, self._site = config, setup, setup.clients[0].name
        if self.folder.started:
            stored = self.folder.setup().fingerprints
            if stored.get("run") != setup.fingerprints["run"]:
                raise InputError(f"{path} holds another run. Choose a new or empty --out, or leave it out.")
            if stored != setup.fingerprints:
                raise InputError(
                    f"This site's clips, or their split, are not those that the run in {path} began with. "
                    "Join with the same data and options as before."
                )
        else:
            self.folder.require_unused()
        with self.folder.locked():
            self.folder.write_start(config, setup)
            if sent_weights is not None:
                with replacing(path / _INITIAL_FILE) as partial:
                    partial.write_bytes(encode(sent_weights))

    def record_exchange(
        self, request: Request, response: Response, seconds: float, received: int, sent: int
    ) -> None:
        """Add an exchange to this site's own metrics. The last scoring also stores the model."""
        number = request.round_number
        records = {each["round"]: each for each in self._records() if each["round"] <= number}
        if request.kind == "train" or number not in records:
            picked = [] if self._setup.clients[0].unseen else [self._site]
            trained = {self._site: response.record} if request.kind == "train" else {}
            records[number] = round_record(number, self._config.train, picked, trained=trained) | {
                "seconds": 0.0
            }
        record = records[number]
        record["seconds"] += seconds
        record["bytes"][request.kind] = {self._site: {"received": received, "sent": sent}}
        scores = {}
        if request.kind == "score" and "confusion" in response.reply:
            scores = {self._site: response.reply | {"predictions": response.predictions}}
            record["test"] = scores_record(scores)
        if request.final:
            self._store_model(list(records.values()), scores, response)
        write_text(self.folder.metrics_file, _lines(list(records.values())))

    def _records(self) -> list[Record]:
        path = self.folder.metrics_file
        try:
            return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
        except ValueError:
            raise InputError(
                f"{path} is damaged. It holds only this site's past figures: move it away, and join again."
            ) from None

    def _store_model(self, records: list[Record], scores: Payload, response: Response) -> None:
        (*earlier, last), model = records, response.model
        # A site has no checkpoint of the round before, so its metrics stand in for one.
        write_text(self.folder.metrics_file, _lines(earlier))
        files = {METRICS_FILE: sha256(self.folder.metrics_file.read_bytes())}
        before = Checkpoint(self.folder.path, last["round"] - 1, 0.0, {}, None, {}, files)
        self.folder.summary_file.unlink(missing_ok=True)
        for superseded in round_folders(self.folder.checkpoints):
            if superseded.name >= f"round-{last['round']:06d}":
                shutil.rmtree(superseded)
        with CheckpointWriter(self.folder.checkpoints, before) as writer:
            if model is not None:
                writer.keep_model(0, model, response.calibration)
                # So that `predict` needs no --client here.
                writer.keep_model(GENERAL_MODEL, model, response.calibration)
            seconds = sum(record["seconds"] for record in records)
            outcome = Outcome({}, last, scores, digest(model or {}))
            checkpoint = writer.commit(outcome, seconds, asdict(self._config))
        write_results(self.folder, self._config, self._setup, checkpoint, None)


def _lines(records: list[Record]) -> str:
    return "".join(f"{json.dumps(record)}\n" for record in records)
