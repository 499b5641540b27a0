"""Layout files: YAML with `joints` and `bones`, and optionally `root` and `up`."""

from pathlib import Path

from fedgraph.errors import InputError
from fedgraph.skeleton.layout import Layout
from fedgraph.text import read_text

MAX_BYTES = 2**20


def read_layout(path: Path) -> Layout:
    """The layout in a file, named after the file unless it names itself."""
    import yaml  # the layers work without it

    text = read_text(path, MAX_BYTES).expandtabs(2)
    try:
        # The base loader keeps every value as text: a joint may be called `no` or `007`.
        values = yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}," if mark else path
        cause = getattr(error, "problem", None) or "not readable as text"
        raise InputError(f"{where} is not valid YAML ({cause}). Correct the layout file.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a layout file. Write `joints:` (names) and `bones:` (pairs) in it.")
    try:
        return Layout.from_dict({"name": path.stem} | {key.strip().lower(): v for key, v in values.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
