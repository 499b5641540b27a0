"""The files of one recording, opened once for all the formats that ask whether it is theirs."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fedgraph.data.files.tree import File
from fedgraph.data.formats.common.files import read_file
from fedgraph.data.formats.common.limits import MAX_JSON_BYTES, MAX_TEXT_BYTES
from fedgraph.data.formats.common.number_rows import NumberRows, read_number_rows
from fedgraph.data.formats.common.numpy_files import read_npy, read_npz
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.safe_pickle import load_pickle
from fedgraph.data.formats.common.tables import OPENING_CHARACTERS, opening_rows
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout
from fedgraph.text import decode_text, first_few

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".trc", "")
PICKLE_SUFFIXES = (".pkl", ".pickle")
# `results` is ROMP's key, `coordinates` MMASD's, and `joints` that of MMASD+.
ARRAY_KEYS = ("results", "coordinates", "joints", "keypoints")

_FILES_TRIED = 20
_MAX_DEPTH = 6
# How each kind of file starts. Scripts often save one under the suffix of another.
_STARTS = {b"\x93NUMPY": ".npy", b"PK\x03\x04": ".npz", b"\x80": ".pkl"}
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')


@dataclass(frozen=True)
class Source:
    """One file, or the files of a folder with one for each frame.

    Attributes:
        name: What messages call it.
        declared: The layouts that the user, or the run that is to predict, expects.
    """

    files: Sequence[File]
    name: str
    declared: Sequence[Layout] = ()

    @cached_property
    def suffix(self) -> str:
        return suffix_of(self.files[0])

    @property
    def is_one_file(self) -> bool:
        return len(self.files) == 1

    @cached_property
    def text(self) -> str:
        """The content of a lone text file. Empty for anything else."""
        if not self.is_one_file or self.suffix not in TEXT_SUFFIXES:
            return ""
        return decode_text(read_file(self.files[0], MAX_TEXT_BYTES), self.name)

    @cached_property
    def opening(self) -> str:
        """The start of `text`, in lower case."""
        return self.text[:OPENING_CHARACTERS].lower()

    def top_rows(self) -> Iterator[tuple[str, list[Row]]]:
        """Each separator, and the rows at the top of `text` that it gives."""
        return opening_rows(self.text, self.name)

    @cached_property
    def number_rows(self) -> NumberRows | None:
        return read_number_rows(self.text, self.name) if self.text else None

    @cached_property
    def json(self) -> Any:
        """The content of the first JSON file that is readable and not empty. None for other files."""
        if _JSON_START.match(self.text):
            with suppress(ValueError, RecursionError):  # A table may start with a line of JSON.
                return json.loads(self.text)
        if self.suffix != ".json":
            return None
        for file in self.files[:_FILES_TRIED] if not self.is_one_file else ():
            with suppress(InputError):
                if content := parse_json(read_file(file, MAX_JSON_BYTES), file.path):
                    return content
        return parse_json(read_file(self.files[0], MAX_JSON_BYTES), self.files[0].path)

    @cached_property
    def content(self) -> bytes:
        """The bytes of the first file."""
        return read_file(self.files[0])

    @cached_property
    def data(self) -> Any:
        """What a lone pickle or NumPy file holds. None for other files."""
        if not self.is_one_file or self.suffix not in (".npy", ".npz", *PICKLE_SUFFIXES):
            return None
        content = self.content
        suffix = next((own for start, own in _STARTS.items() if content.startswith(start)), self.suffix)
        if suffix == ".npy":
            return unwrapped(read_npy(content, self.name))
        if suffix == ".npz":
            return unwrapped(read_npz(content, self.name, ARRAY_KEYS)[1])
        return load_pickle(io.BytesIO(content), self.name)


def suffix_of(file: File) -> str:
    stem, _, suffix = file.name.rpartition(".")
    return f".{suffix.lower()}" if stem and suffix else ""


def unwrapped(array: np.ndarray) -> Any:
    """The dict or None that NumPy wrapped in an array to save it, or else the array."""
    return array.item() if array.dtype == object and array.size == 1 else array


def parse_json(content: bytes, name: object) -> Any:
    text = decode_text(content, name)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text[error.pos] in "[{":
            raise InputError(
                f"{name}, line {error.lineno}: a second JSON value starts, as in JSON Lines. "
                "Save the values as one list, or each frame in a file of its own."
            ) from None
        raise InputError(f"{name}, line {error.lineno}: not JSON ({error.msg}). Export it again.") from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{name} has a number too long or lists too deep to read. Export it again."
        ) from None


def entries(content: Any, name: str) -> list[dict[str, Any]]:
    """`content`, which must be a list of dicts."""
    if not isinstance(content, list) or not all(isinstance(entry, dict) for entry in content):
        raise InputError(f"{name} has {describe(content)} where a list of objects belongs. Export it again.")
    return content


def describe(content: Any) -> str:
    """What a JSON file or a pickle holds, for a message."""
    if isinstance(content, dict) and content:
        return f"an object with the keys {first_few([ascii(key)[:40] for key in content], 6)}"
    if first := first_entry(content):
        return f"a list that starts with {describe(first)}"
    if isinstance(content, list) and not isinstance(innermost(content), list):
        return f"lists that start with {describe(innermost(content))}"
    if isinstance(content, list | dict) and not content:
        return f"an empty {type(content).__name__}"
    return "nothing" if content is None else f"a value of type {type(content).__name__}"


def first_entry(content: Any) -> dict[str, Any]:
    """The first entry of a list of dicts, or an empty dict if `content` is no such list."""
    return content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}


def innermost(content: Any) -> Any:
    """The first value within nested lists. A pickle's list can hold itself, so the depth is limited."""
    for _ in range(_MAX_DEPTH):
        content = content[0] if isinstance(content, list) and content else content
    return content
