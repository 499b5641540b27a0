"""Text as editors and spreadsheets save it: any common encoding and line ending."""

import logging
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from charset_normalizer import from_bytes

from fedgraph.errors import InputError

# Each encoding and how unlikely it is, added to the library's score for a text. By that score alone, a short
# UTF-8 table can look better as Windows-1252. Latin-1 takes the bytes that Windows-1252 leaves undefined.
_ENCODINGS = dict.fromkeys(("ascii", "utf_8", "utf_16", "utf_32"), 0.0)
_ENCODINGS |= {"cp1252": 1.5, "latin_1": 2, "utf_16_le": 2.5, "utf_16_be": 2.5}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_CODE_FENCE = re.compile(r"\A```\w*$|^```(?=\s*\Z)", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


def decode_text(content: bytes, name: object) -> str:
    """The text of a file, with `\\n` line ends and without invisible marks. Messages call it `name`."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or an archive, not text. Save it as 'CSV UTF-8'.")
    # With the default threshold, a short file with a few symbols in it counts as binary.
    match = min(
        from_bytes(content, 1, cp_isolation=[*_ENCODINGS], threshold=math.inf, preemptive_behaviour=False),
        key=lambda each: each.chaos + _ENCODINGS[each.encoding],
    )
    text = str(match).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").rstrip("\0\x1a")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{name}, line {line}: the byte {control[0]!a} is not text. Export the file again.")
    if match.encoding in ("cp1252", "latin_1"):
        logging.getLogger("fedgraph").warning(
            f"{name} is not UTF-8, so it was read as Windows-1252. If names look wrong, save it as UTF-8."
        )
    # An example copied from a README can bring its code fence along.
    return _CODE_FENCE.sub("", text) if "```" in text else text


@lru_cache(maxsize=4096)
def snake_case(heading: str) -> str:
    """`Left Shoulder.X`, `leftShoulderX` and `LEFT_SHOULDER_X` all become `left_shoulder_x`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading).casefold()
    return re.sub(r"[\W_]+", "_", words).strip("_")


def first_few(names: Sequence[str], most: int) -> str:
    """A list for a message, ending in dots if it has more than `most` names."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
