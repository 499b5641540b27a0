"""Stores a site's personal state on its own disk."""

import re
from dataclasses import dataclass
from pathlib import Path

from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.payload import Payload, decode, encode
from fedgraph.files import flush_to_disk, replacing

_SUFFIX = ".safetensors"


@dataclass(frozen=True)
class StateStore:
    """States by name. A name is a round and a digest, so a repeated round overwrites nothing.

    The empty state has the empty name.
    """

    folder: Path

    def get(self, name: str) -> Payload:
        if not name:
            return {}
        path = self.folder / f"{name}{_SUFFIX}"
        content = path.read_bytes() if re.fullmatch(r"\d+-[0-9a-f]+", name) and path.is_file() else b""
        if not name.endswith(_digest(content)):
            raise InputError(
                f"{path}, this site's personal state, is missing or damaged. Join with the --out that the "
                "run began with, or restore the file from a backup. The run can go on without this site."
            )
        return decode(content)

    def put(self, state: Payload, round_number: int, accepted: str) -> str:
        """Store a state that was trained from `accepted`, and return its name once it is safely on disk.

        Older states are deleted, except the one before `accepted`: a coordinator whose last checkpoint is
        damaged goes back to it.
        """
        if not state:
            return ""
        content = encode(state)
        name = f"{round_number:06d}-{_digest(content)}"
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / f"{name}{_SUFFIX}") as partial:
            partial.write_bytes(content)
        flush_to_disk(self.folder)
        files = {path.stem: path for path in self.folder.glob(f"[0-9]*{_SUFFIX}")}
        before = max((each for each in files if each < accepted.partition("-")[0]), default="")
        for outdated in files.keys() - {name, accepted, before}:
            files[outdated].unlink()
        return name


def _digest(content: bytes) -> str:
    return sha256(content)[:32]
