"""`fedgraph report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedgraph.cli import options
from fedgraph.console import log, stdout
from fedgraph.errors import InputError


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder. The run may still be going.")],
    real_names: options.RealNames = False,
    sample: Annotated[bool, Option("--sample", help="Draw one recorded clip. Needs the data.")] = False,
) -> None:
    """Write a run's report.html, its figures as SVG, and a finished run's model card."""
    from fedgraph.report.model_card import write_model_card
    from fedgraph.report.page import write_report
    from fedgraph.runs.saved_run import SavedRun

    try:
        run = SavedRun(folder)
        stdout.print(str(write_report(run, real_names=real_names, sample=sample)))
        if run.checkpoint and run.checkpoint.model_digest:
            log.info("The model card is %s", write_model_card(run))
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or f'the report in {folder}'}: {error.strerror}. "
            "Make room on the disk, or copy the run to a folder of your own."
        ) from None
