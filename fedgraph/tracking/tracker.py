"""The interface of an experiment tracker."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any


class Tracker(ABC):
    """One sitting of a run at one tracker. It imports its library only when it is made.

    Args:
        folder: The tracker's own folder within the run folder.
        run_id: Random, and the same after the run is resumed.
    """

    @abstractmethod
    def __init__(self, folder: Path, run_id: str, settings: dict[str, Any]) -> None: ...

    @abstractmethod
    def log(self, round_number: int, figures: dict[str, float]) -> None: ...

    @abstractmethod
    def close(self, finished: bool) -> None:
        """`finished` is false if the run stopped before its last round."""
