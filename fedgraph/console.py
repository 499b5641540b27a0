"""Notices and progress bars. Both go to stderr, which leaves stdout to results."""

import logging

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger("fedgraph")

# Markup is off so that a user's "[red]" stays text.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar(*, disable: bool = False) -> Progress:
    """A bar with a description, a count and the time left."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        disable=disable,
        redirect_stdout=False,
        speed_estimate_period=3600,
    )


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        stderr.print(prefix + record.getMessage())


def show_notices() -> None:
    """Print the package's log, above any progress bar. The command line calls this."""
    log.setLevel(logging.INFO)
    if not log.handlers:
        log.addHandler(_NoticeHandler())
