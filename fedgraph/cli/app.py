"""The command tree, and the exit codes."""

import errno
import sys

import typer

from fedgraph.cli import (
    audit,
    bench,
    compare,
    data_download,
    data_extract,
    data_forget,
    data_info,
    data_show,
    doctor,
    episodes,
    export,
    federation,
    predict,
    report,
    run,
)
from fedgraph.console import show_notices
from fedgraph.errors import InputError, RunError

_STORAGE_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on the disk, and try again."),
    **dict.fromkeys((errno.EROFS, errno.EACCES, errno.EPERM), "Check its permissions, or work on a copy."),
}

app = typer.Typer(
    help="Federated skeleton action recognition on PyTorch Geometric.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run.command)
app.command("compare")(compare.command)
app.command("report")(report.command)
app.command("predict")(predict.command)
app.command("episodes")(episodes.command)
app.command("export")(export.command)
app.command("audit")(audit.command)
app.command("bench")(bench.command)
app.command("doctor")(doctor.command)

data = typer.Typer(help="Inspect, draw, download, extract and forget data.", no_args_is_help=True)
data.command("info")(data_info.command)
data.command("show")(data_show.command)
data.command("download")(data_download.command)
data.command("extract")(data_extract.command)
data.command("forget")(data_forget.command)
app.add_typer(data, name="data")
app.add_typer(federation.group, name="federation")


def main() -> None:
    """Run the command line: exit 2 for wrong input, 1 for any other failure."""
    show_notices()
    try:
        app(prog_name="fedgraph")
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno not in _STORAGE_REMEDIES:
            raise
        place = f" at {error.filename}" if error.filename else ""
        print(f"Error: {error.strerror}{place}. {_STORAGE_REMEDIES[error.errno]}", file=sys.stderr)
        sys.exit(1)
