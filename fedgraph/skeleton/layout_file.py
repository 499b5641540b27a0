"""Layout files: YAML with `joints` and `bones`, and optionally `root` and `up`."""

from pathlib import Path

from fedgraph.errors import InputError
from fedgraph.skeleton.layout import Layout


def read_layout(path: Path) -> Layout:
    """The layout in a file, named after the file unless it names itself."""
    from fedgraph.yaml_text import read_yaml  # the layers work without PyYAML

    values = read_yaml(path)
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a layout file. Write `joints:` (names) and `bones:` (pairs) in it.")
    try:
        return Layout.from_dict({"name": path.stem} | {str(k).strip().lower(): v for k, v in values.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
