"""A file of JSON lines in which each holds the hash of the one before, and whose last line is signed."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fedgraph.deploy.provisioning.credentials import PrivateKey, PublicKey
from fedgraph.files import flush_to_disk, write_text
from fedgraph.privacy.secure_aggregation.primitives import is_signed_by, signature_of

_PURPOSE = b"fedgraph: the last line of sent.jsonl\n"


@dataclass(frozen=True)
class Head:
    """The last line, signed. It is stored before that line, so an append that was cut off can be finished.

    Attributes:
        offset: Where the line begins in the file.
    """

    line: str
    offset: int
    signature: str
    format_version: int = 1


@dataclass(frozen=True)
class Verdict:
    """
    Attributes:
        chained: The lines that hold a hash. The others are from release 0.1.0, and the first covers them.
        head: The hash of the last line.
        faults: Each a sentence.
    """

    lines: int
    chained: int
    head: str | None
    faults: list[str]


@dataclass(frozen=True)
class HashChain:
    path: Path

    @property
    def head_file(self) -> Path:
        return self.path.with_suffix(".head")

    def append(self, entry: dict[str, Any], key: PrivateKey) -> None:
        """The hash is taken from the signed head, never from the file, so later lines hide no change."""
        if head := self._head(key.public_key()):
            self._finish_append(head)
        with self.path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                file.write(b"\n")
            file.flush()
            previous = _hash(head.line.encode()) if head else self._first_hash()
            line = json.dumps(entry | {"previous": previous}, ensure_ascii=False) + "\n"
            self._write_head(line, file.tell(), key)
            file.write(line.encode())
        flush_to_disk(self.path)

    def sign_again(self, old: PublicKey, new: PrivateKey) -> None:
        """Keep the head valid when the site's key is replaced."""
        if head := self._head(old):
            self._write_head(head.line, head.offset, new)

    def verify(self, key: PublicKey, noted: str | None = None) -> Verdict:
        """`noted` is a head from an earlier check, which must still be in the chain."""
        head = self._head(key)
        lines = self.path.read_bytes().splitlines(keepends=True) if self.path.exists() else []
        first = next((at for at, line in enumerate(lines) if _is_chained(line)), len(lines))
        faults, expected = [], _hash(b"".join(lines[:first]))
        for number, line in enumerate(lines[first:], start=first + 1):
            if not _is_chained(line):
                faults.append(f"Line {number} is damaged, or was not written by this site.")
            elif json.loads(line)["previous"] != expected:
                faults.append(_break_before(number, first))
            expected = _hash(line)
        if head is None and (first < len(lines) or self.head_file.exists()):
            faults.append(f"{self.head_file.name} is missing, damaged, or not signed with this key.")
        elif head and lines[-1:] != [head.line.encode()]:
            faults.append(
                "The last line is not the signed one, so the end of the log was changed or removed. If the "
                "site was answering just now, or was killed as it did, check again after its next answer."
            )
        if noted and noted not in map(_hash, lines[first:]):
            faults.append(f"No line has the hash {noted}, so the log is not the one that was checked then.")
        return Verdict(len(lines), len(lines) - first, expected if first < len(lines) else None, faults)

    def _first_hash(self) -> str | None:
        """That of an empty or old log. A chain that has lost its head gets none, which `verify` reports."""
        content = self.path.read_bytes()
        has_begun = self.head_file.exists() or any(map(_is_chained, content.splitlines()))
        return None if has_begun else _hash(content)

    def _head(self, key: PublicKey) -> Head | None:
        with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
            head = Head(**json.loads(self.head_file.read_bytes()))
            if is_signed_by(key, head.signature, _signed_content(head.line, head.offset)):
                return head
        return None

    def _write_head(self, line: str, offset: int, key: PrivateKey) -> None:
        head = Head(line, offset, signature_of(key, _signed_content(line, offset)))
        write_text(self.head_file, json.dumps(asdict(head)))
        flush_to_disk(self.path.parent)

    def _finish_append(self, head: Head) -> None:
        with self.path.open("a+b") as file:
            if file.tell() >= head.offset:
                file.seek(head.offset)
                if (line := head.line.encode()).startswith(written := file.read()):
                    file.write(line[len(written) :])
        flush_to_disk(self.path)


def _signed_content(line: str, offset: int) -> bytes:
    return _PURPOSE + f"{offset:d} {line}".encode()


def _break_before(number: int, unchained: int) -> str:
    if number == 1:
        return "Lines were removed before line 1, or that line was edited."
    before = f"one of lines 1 to {unchained}" if number == unchained + 1 else f"line {number - 1}"
    return (
        f"Line {number} does not follow from the log before it: {before} was edited, or a line was removed."
    )


def _is_chained(line: bytes) -> bool:
    with suppress(ValueError):
        return isinstance(entry := json.loads(line), dict) and "previous" in entry
    return False


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
