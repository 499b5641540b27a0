"""TensorBoard, which reads event files in the run folder."""

from pathlib import Path
from typing import Any

from fedgraph.tracking.tracker import Tracker


class TensorBoard(Tracker):
    """Each sitting writes a file of its own, and TensorBoard shows the files of a folder as one run."""

    def __init__(self, folder: Path, run_id: str, settings: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder))

    def log(self, round_number: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, round_number)
        self._writer.flush()

    def close(self, finished: bool) -> None:
        self._writer.close()
