"""Classes that users name as `package.module:Class`."""

import importlib
import importlib.util
import inspect
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TypeVar

from fedgraph.errors import InputError

Base = TypeVar("Base")


def import_class(spec: str, base: type[Base]) -> type[Base]:
    """Import a subclass of `base` from an installed package or from the current folder."""
    module_name, _, class_name = spec.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), class_name)):
        raise InputError(f"'{spec}' does not name a class. Write it as package.module:Class.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        _prefer_current_folder(module_name)
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise InputError(
            f"Cannot import '{spec}': {error}. Install its package, or run from the folder that holds it."
        ) from error
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(
            f"Module '{module_name}' has no class '{class_name}' that derives from "
            f"{base.__module__}.{base.__name__}. Check the name and the base class."
        )
    if inspect.isabstract(found):
        missing = ", ".join(sorted(found.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"'{spec}' is abstract. Define these methods in it: {missing}.")
    return found


def _prefer_current_folder(module_name: str) -> None:
    """Import the package of `package.module` from the current folder, if that module's file is there.

    An installed package of the same name would win otherwise. Opacus installs `examples` and `benchmarks`.
    """
    package, *inner = module_name.split(".")
    if inner and package not in sys.modules and Path(package, *inner).with_suffix(".py").is_file():
        spec = PathFinder.find_spec(package, [str(Path.cwd())])
        if spec is not None:
            sys.modules[package] = module = importlib.util.module_from_spec(spec)
            if spec.loader is not None:
                spec.loader.exec_module(module)
