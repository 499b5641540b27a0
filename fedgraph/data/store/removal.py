"""Finds the cached stores that hold a subject, in any release's format, and deletes them."""

import json
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from fedgraph.data.store.reader import INDEX_FILE
from fedgraph.data.subjects import is_subject
from fedgraph.errors import InputError, RunError

_STORE_NAME = re.compile(r"[\w-]+-[0-9a-f]{16}(\.partial)?")


def is_store(folder: Path) -> bool:
    """Whether `cached_store` made this folder, or began to."""
    return folder.parent.name == "stores" and bool(_STORE_NAME.fullmatch(folder.name)) and folder.is_dir()


@dataclass(frozen=True)
class StoreIndex:
    """The part of a store's index that all releases share. The lists have one entry for each clip.

    Attributes:
        fingerprint: None if the index is missing or damaged. The lists are then empty.
        files: What each clip was read from.
    """

    folder: Path
    fingerprint: str | None = None
    subjects: list[str] = field(default_factory=list)
    sites: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            index = json.loads((folder / INDEX_FILE).read_bytes())
            tags, sources = index["tags"], index["sources"]
            parts = tags.get("part", [""] * len(sources))
            files = [source.removesuffix(part) for source, part in zip(sources, parts, strict=True)]
            return cls(folder, index["fingerprint"], tags["subject"], tags["site"], files)
        except PermissionError:
            raise InputError(
                f"Cannot read the store {folder}. Repeat the command as the user who owns it."
            ) from None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return cls(folder)

    def clips_of(self, subject: str) -> list[int]:
        owners = list(zip(self.subjects, self.sites, strict=False))
        matching = {owner for owner in set(owners) if is_subject(subject, *owner)}
        return [clip for clip, owner in enumerate(owners) if owner in matching]

    def may_hold(self, subject: str) -> bool:
        """Without its index, a store may hold anyone's motion."""
        return self.fingerprint is None or bool(self.clips_of(subject))

    def remaining_files(self, subject: str) -> set[Path]:
        """The subject's recordings that are still on disk, or the zips and pickles that held them."""
        found = set()
        for file in {Path(self.files[clip]) for clip in self.clips_of(subject)}:
            # The clips of generated data have names, and no paths.
            if file.is_absolute():
                found |= {file} if file.exists() else {each for each in file.parents if each.is_file()}
        return found


def delete_store(folder: Path) -> None:
    """Delete a whole store. Nothing is lost, since a store is only ever used together with its source."""
    try:
        with FileLock(folder.with_suffix(".lock"), blocking=False):
            shutil.rmtree(folder.resolve())
            folder.unlink(missing_ok=True)  # if it was a link to another disk
    except Timeout:
        raise RunError(
            f"Another process is writing {folder}. Wait for it or stop it, and repeat the command."
        ) from None
    except OSError as error:
        raise RunError(
            f"Cannot delete {folder}: {error.strerror}. Repeat the command as a user who may write there."
        ) from None
