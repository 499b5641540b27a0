"""The run folder: its files, and the rule that one process writes it."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from fedgraph.config import RunConfig
from fedgraph.config.loading import read_config
from fedgraph.errors import InputError
from fedgraph.files import flush_to_disk, write_text
from fedgraph.runs.locations import remember_run
from fedgraph.runs.setup import Setup
from fedgraph.runs.stored_plugins import announce_config
from fedgraph.yaml_text import dump_yaml

RUNS = Path("runs")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create_default(cls, config: RunConfig) -> Self:
        """Claim `runs/METHOD-DATASET`, or the first of `-2`, `-3`, ... that is free."""
        stem = _default_name(config)
        with _writing(RUNS):
            RUNS.mkdir(exist_ok=True)
            for number in count(1):
                path = RUNS / (stem if number == 1 else f"{stem}-{number}")
                with suppress(FileExistsError):
                    path.mkdir()
                    break
        return cls(path)

    @classmethod
    def latest_default(cls, config: RunConfig) -> Self | None:
        """The last folder that `create_default` made for this method and data set."""
        pattern = re.compile(re.escape(_default_name(config)) + r"(?:-(\d+))?")
        numbered = {
            int(found[1] or 1): path for path in RUNS.glob("*") if (found := pattern.fullmatch(path.name))
        }
        return cls(numbered[max(numbered)]) if numbered else None

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def setup_file(self) -> Path:
        return self.path / "setup.json"

    @property
    def sites_file(self) -> Path:
        """Only a coordinator of real sites has it."""
        return self.path / "sites.json"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def summary_file(self) -> Path:
        return self.path / "summary.json"

    @property
    def predictions_file(self) -> Path:
        return self.path / "predictions.csv"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def model_card_file(self) -> Path:
        return self.path / "model-card.md"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoint"

    @property
    def started(self) -> bool:
        return self.config_file.is_file() and self.setup_file.is_file()

    def require_unused(self) -> None:
        """Refuse a folder that holds anything but the traces of a run killed before it began."""
        if self.started:
            raise InputError(
                f"{self.path} holds a run. Add --resume to continue it, or choose another --out."
            )
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Choose a new or empty folder for --out.")
        traces = {self.setup_file, self.sites_file} if (self.path / ".lock").exists() else set()
        if any(entry not in traces and not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise InputError(f"{self.path} is not empty and holds no run. Choose a new or empty --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system releases the lock when the process dies."""
        lock = FileLock(self.path / ".lock")
        with _writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        try:
            for leftover in self.path.glob(".*.partial"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def write_start(self, config: RunConfig, setup: Setup) -> None:
        write_text(self.setup_file, json.dumps(setup.to_dict(), indent=2) + "\n")
        write_text(self.config_file, dump_yaml(asdict(config)))
        self.checkpoints.mkdir(exist_ok=True)
        flush_to_disk(self.path)
        remember_run(self.path)

    def config_values(self) -> dict[str, Any]:
        return read_config(self.config_file)

    def config_to_run(self, chosen: Collection[object] = ()) -> dict[str, Any]:
        """`config_values`, for a caller that will import their plug-ins. The user has named `chosen`."""
        values = self.config_values()
        announce_config(self.path, values, chosen)
        return values

    def setup(self) -> Setup:
        try:
            return Setup.from_dict(read_json(self.setup_file))
        except (KeyError, TypeError) as error:
            raise InputError(f"{self.setup_file} is damaged ({error!r}). Restore it from a backup.") from None


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's JSON files, if this release knows its format."""
    try:
        values = json.loads(path.read_bytes())
        version = values["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path} ({error}). Restore it from a backup.") from None
    if version != 1:
        raise InputError(f"{path} has format_version {version}, and this fedgraph reads 1. Upgrade fedgraph.")
    return values


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(
            f"Another process is writing {path}. Wait for it, stop it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


def _default_name(config: RunConfig) -> str:
    method = config.method["name"].rpartition(":")[2].lower()
    return f"{method}-{config.data.dataset}"
