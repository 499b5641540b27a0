"""What the `federation` commands share."""

import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument

from fedgraph.errors import InputError

CoordinatorPath = Annotated[Path, Argument(metavar="FOLDER", help="The coordinator's folder, from init.")]
SitePath = Annotated[Path, Argument(metavar="FOLDER", help="This site's folder, from init.")]


def require_extra(*modules: str) -> None:
    """Beside `modules`, every command needs the libraries for keys."""
    if os.name != "posix":
        raise InputError("Real sites need Linux or macOS. On Windows, use WSL.")
    if not all(map(find_spec, ("cryptography", "Crypto", *modules))):
        raise InputError(
            "Real sites need the extra `flower`. In fedgraph's source folder, run `make flower` and use "
            ".venv-flower/bin/fedgraph, or run: pip install '.[flower]'"
        )


def quoted(path: Path) -> str:
    return shlex.quote(str(path))
