"""Weights & Biases, without all that its library would collect by itself."""

import os
from pathlib import Path
from typing import Any

from fedgraph.tracking.tracker import Tracker

_TIMEOUT_SECONDS = 60


class WeightsAndBiases(Tracker):
    """The account, the project and offline mode come from W&B's own environment variables."""

    def __init__(self, folder: Path, run_id: str, settings: dict[str, Any]) -> None:
        # Crash reports go to a third party, and hold paths.
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        import wandb

        self._run = wandb.init(
            dir=folder.parent,
            id=run_id,
            resume="allow",
            # Leaves alone a run that the calling program has open.
            reinit="create_new",
            project=os.environ.get("WANDB_PROJECT", "fedgraph"),
            name=os.environ.get(
                "WANDB_NAME", f"{settings['method.name']}-{settings['data.dataset']}-{run_id[:4]}"
            ),
            config=settings,
            settings=wandb.Settings(
                # Warnings name files and subjects, and the command line holds the data's path.
                console="off",
                x_disable_meta=True,
                x_disable_machine_info=True,
                x_disable_stats=True,
                x_save_requirements=False,
                disable_git=True,
                save_code=False,
                disable_job_creation=True,
                host="fedgraph",
                quiet=True,
                login_timeout=_TIMEOUT_SECONDS,
                init_timeout=_TIMEOUT_SECONDS,
                finish_timeout=_TIMEOUT_SECONDS,
            ),
        )

    def log(self, round_number: int, figures: dict[str, float]) -> None:
        self._run.log(figures, step=round_number, commit=True)

    def close(self, finished: bool) -> None:
        self._run.finish(exit_code=0 if finished else 1)
