"""The callback that writes a run's model card and its report."""

from dataclasses import dataclass
from pathlib import Path

from fedgraph.federation.callbacks import Callback
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.report.model_card import write_model_card
from fedgraph.runs.saved_run import SavedRun


@dataclass
class ReportCallback(Callback):
    """Writes `model-card.md` and `report.html` in the run folder `path` after the last round."""

    path: Path

    def on_finish(self, checkpoint: Checkpoint) -> None:
        run = SavedRun(self.path)
        write_model_card(run)
        if checkpoint.config["report"]:
            # Imported here, since plotting libraries are slow to load.
            from fedgraph.report.page import write_report

            write_report(run)
