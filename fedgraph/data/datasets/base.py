"""The interface of a data set."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.console import log
from fedgraph.data.arrays import Mask
from fedgraph.data.notices import Notice
from fedgraph.data.store.reader import ClipStore
from fedgraph.errors import InputError


class Dataset(ABC):
    """A source of clips, with its protocols and defaults. Only `open` must be written.

    Attributes:
        synthetic: Whether its clips are generated.
        splits: The values of `--split` that it takes, the default first.
        test_subjects: Those that `--split subject` holds out, if its protocol names them.
        how_to_get: What to tell a user who gave no `--data`.
    """

    synthetic = False
    splits: tuple[str, ...] = ("subject", "random")
    test_subjects: tuple[str, ...] = ()
    how_to_get = "Pass its folder or zip with --data PATH."

    def locate(self, config: DataConfig) -> Path | None:
        """The absolute path of the source, or None for a data set that has none."""
        if not config.path:
            raise InputError(
                f"--dataset {config.dataset} needs --data. {self.how_to_get}\n"
                "To try fedgraph without it, --dataset demo runs now."
            )
        path = Path(config.path).expanduser()
        if not path.exists():
            raise InputError(f"--data {path} does not exist. {self.how_to_get}")
        return path.resolve()

    @abstractmethod
    def open(self, config: DataConfig) -> ClipStore:
        """The clips, usually through `cached_store`. `config.path` is what `locate` returned."""

    def check(self, store: ClipStore, config: DataConfig) -> Iterable[Notice]:
        """Warnings about the clips, beyond those that were stored as they were read."""
        return ()

    def test_clips(self, store: ClipStore, config: DataConfig) -> Mask | None:
        """The test clips of the protocol `config.split`. None leaves `subject` and `random` to the package.

        It is not asked if the clips carry a `split` tag, which overrides every protocol.
        """
        if not self.uses_test_subjects(config):
            return None
        test = np.isin(store.subjects, self.test_subjects)
        if test.all() or not test.any():
            log.warning(
                "This part of %s does not allow the usual test subjects. Choosing others.", config.dataset
            )
            return None
        return test

    def uses_test_subjects(self, config: DataConfig) -> bool:
        is_default = config.split == "subject" and config.test_fraction == DataConfig.test_fraction
        return bool(self.test_subjects) and is_default

    def validation_folds(self, store: ClipStore, config: DataConfig) -> list[Mask]:
        """The clips that each of the protocol's own folds scores. Without any, the package folds subjects."""
        return []

    def default_clients_by(self, store: ClipStore, split: str) -> str:
        return "site" if store.has("site") else "subject" if store.has("subject") else "iid"

    def persons(self, store: ClipStore) -> int:
        """How many persons a model sees by default."""
        return min(int(store.shapes[:, 0].max()), 2)

    def preprocess_defaults(self, store: ClipStore) -> dict[str, Any]:
        """The `PreprocessConfig` values that suit it better than the general defaults."""
        return {}
