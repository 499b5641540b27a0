"""Finds the clips of a data set that has one file a clip, by their names."""

import re
from collections.abc import Iterator

from fedgraph.console import progress_bar
from fedgraph.data.files.tree import File, FileTree
from fedgraph.errors import InputError


def files_named(
    tree: FileTree, pattern: re.Pattern[str], description: str, missing: str
) -> Iterator[tuple[File, re.Match[str]]]:
    """The files at any depth whose names match, in order of name and under a progress bar.

    A file that is there both zipped and unzipped is given once.

    Args:
        missing: The end of the message "PATH holds ...", for a tree without such files.
    """
    found: dict[str, tuple[File, re.Match[str]]] = {}
    for file in tree.files():
        if name := pattern.fullmatch(file.name):
            found.setdefault(file.name.lower(), (file, name))
    if not found:
        raise InputError(f"{tree.root} holds {missing}")
    with progress_bar() as progress:
        yield from progress.track([found[name] for name in sorted(found)], description=description)
