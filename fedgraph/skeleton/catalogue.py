"""The layouts that ship with the package, by name."""

from functools import cache
from os import PathLike
from pathlib import Path

from fedgraph.errors import InputError, unknown_name
from fedgraph.skeleton.layout import Layout
from fedgraph.skeleton.layout_file import read_layout

LayoutLike = Layout | str | PathLike[str]

_FOLDER = Path(__file__).with_name("layouts")


@cache
def layout_names() -> tuple[str, ...]:
    """The names of the shipped layouts."""
    return tuple(sorted(file.stem for file in _FOLDER.glob("*.yaml")))


@cache
def _shipped(name: str) -> Layout:
    return read_layout(_FOLDER / f"{name}.yaml")


def get_layout(layout: LayoutLike) -> Layout:
    """A layout from itself, its name or its file."""
    if isinstance(layout, Layout):
        return layout
    if not isinstance(layout, str | PathLike):
        raise InputError(f"A layout is a name, a file or a `Layout`, not {type(layout).__name__}.")
    if isinstance(layout, str) and layout.lower() in layout_names():
        return _shipped(layout.lower())
    path = Path(layout).expanduser()
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return read_layout(path)
    raise InputError(f"{unknown_name('layout', layout, layout_names())} Or give the path of a layout file.")
