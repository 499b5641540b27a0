"""The command tree, and the exit codes."""

import importlib
import pkgutil
import sys

import typer

import fedgraph.cli
from fedgraph.console import show_notices
from fedgraph.errors import InputError, RunError

app = typer.Typer(
    help="Federated skeleton action recognition on PyTorch Geometric.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
data = typer.Typer(help="Inspect, draw, download and extract data.", no_args_is_help=True)
app.add_typer(data, name="data")

for _found in pkgutil.iter_modules(fedgraph.cli.__path__):
    if _found.name != "app":
        _module = importlib.import_module(f"fedgraph.cli.{_found.name}")
        if isinstance(getattr(_module, "group", None), typer.Typer):
            app.add_typer(_module.group, name=_found.name)
        elif hasattr(_module, "command"):
            _parent = data if _found.name.startswith("data_") else app
            _parent.command(_found.name.removeprefix("data_"))(_module.command)


def main() -> None:
    """Run the command line: exit 2 for wrong input, 1 for any other failure."""
    show_notices()
    try:
        app(prog_name="fedgraph")
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
