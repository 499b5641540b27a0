"""Text as editors and spreadsheets save it: any common encoding and line ending."""

import codecs
import logging
import re
import unicodedata
from collections.abc import Sequence

from fedgraph.errors import InputError

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_CODE_FENCE = re.compile(r"\A```\w*$|^```(?=\s*\Z)", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


def decode_text(content: bytes, name: object) -> str:
    """The text of a file, with `\\n` line ends and without invisible marks. Messages call it `name`."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or an archive, not text. Save it as 'CSV UTF-8'.")
    encoding = _unicode_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        if encoding != "utf-8":
            raise InputError(f"{name}, line {line}: broken {encoding}. Save it again as UTF-8.") from None
        text = content.decode("cp1252", errors="replace")
        if not _CONTROL.search(text):
            logging.getLogger("fedgraph").warning(
                f"{name}, line {line} is not UTF-8, so the file was read as Windows-1252. "
                "If names look wrong, save it as UTF-8."
            )
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").rstrip("\0\x1a")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{name}, line {line}: the byte {control[0]!a} is not text. Export the file again.")
    # An example copied from a README can bring its code fence along.
    return _CODE_FENCE.sub("", text) if "```" in text else text


def _unicode_encoding(content: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte.
    even, odd = content[0:200:2], content[1:200:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 > odd.count(0):
        return "utf-16-be"
    return "utf-8"


def snake_case(heading: str) -> str:
    """`Left Shoulder.X`, `leftShoulderX` and `LEFT_SHOULDER_X` all become `left_shoulder_x`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading).casefold()
    return re.sub(r"[\W_]+", "_", words).strip("_")


def first_few(names: Sequence[str], most: int) -> str:
    """A list for a message, ending in dots if it has more than `most` names."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
