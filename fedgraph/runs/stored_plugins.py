"""Announces the plug-ins that a run folder names before they are imported, or refuses them."""

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from fedgraph.config.fields import flatten
from fedgraph.console import log
from fedgraph.errors import InputError

ALLOWED_VARIABLE = "FEDGRAPH_PLUGINS"


def announce_plugins(source: Path, names: Iterable[object]) -> None:
    """Call this before importing the methods or models that `source` names. Built-in ones pass.

    Release 0.1.0 loaded any plug-in, so one is refused only if the user keeps a list.
    """
    listed = os.environ.get(ALLOWED_VARIABLE)
    for name in dict.fromkeys(name for name in map(str, names) if ":" in name):
        module = name.partition(":")[0]
        if listed is not None and name not in map(str.strip, listed.split(",")):
            raise InputError(
                f"{source} names the plug-in {name!r}, which {ALLOWED_VARIABLE} does not list. Importing it "
                f"would run the code of {module!r}. If you trust that, add the plug-in to {ALLOWED_VARIABLE}."
            )
        # Importing a module for the second time runs nothing.
        if listed is None and module not in sys.modules:
            log.warning(
                "%s names the plug-in %r. Importing it now, which runs the code of %r. To allow only the "
                "plug-ins that you trust, list them in %s.",
                source,
                name,
                module,
                ALLOWED_VARIABLE,
            )


def announce_config(source: Path, values: Mapping[str, Any], chosen: Collection[object] = ()) -> None:
    """The same for all that a run with these config values imports, except what the user has `chosen`."""
    flat, sections = flatten(values), values.get("methods")
    names = [
        flat.get("method.name"),
        flat.get("model.name"),
        *(sections if isinstance(sections, dict) else ()),
    ]
    announce_plugins(source, [name for name in names if name not in chosen])
