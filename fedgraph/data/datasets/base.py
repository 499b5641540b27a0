"""The interface of a data set."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Mask
from fedgraph.data.store.reader import ClipStore
from fedgraph.errors import InputError


class Dataset(ABC):
    """A source of clips, with its protocols and defaults. Only `open` must be written.

    Attributes:
        synthetic: Whether its clips are generated.
        splits: The values of `--split` that it takes, the default first.
        how_to_get: What to tell a user who gave no `--data`.
    """

    synthetic = False
    splits: tuple[str, ...] = ("subject", "random")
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

    def test_clips(self, store: ClipStore, config: DataConfig) -> Mask | None:
        """The test clips of the protocol `config.split`. None leaves `subject` and `random` to the package.

        It is not asked if the clips carry a `split` tag, which overrides every protocol.
        """
        return None

    def default_clients_by(self, store: ClipStore, split: str) -> str:
        return "site" if store.has("site") else "subject" if store.has("subject") else "iid"

    def persons(self, store: ClipStore) -> int:
        """How many persons a model sees by default."""
        return min(int(store.shapes[:, 0].max()), 2)

    def preprocess_defaults(self, store: ClipStore) -> dict[str, Any]:
        """The `PreprocessConfig` values that suit it better than the general defaults."""
        return {}
