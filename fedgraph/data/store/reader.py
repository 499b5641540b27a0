"""The clip store: ragged float32 clips in one memory-mapped file, and an index of them."""

import copy
import hashlib
import json
import mmap
import os
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from fedgraph.data.arrays import Floats, Indices, Names
from fedgraph.data.notices import Notice
from fedgraph.data.store.records import Skipped
from fedgraph.errors import RunError
from fedgraph.skeleton import Layout, LayoutLike, get_layout

FORMAT_VERSION = 2
INDEX_FILE = "index.json"
COORDINATES_FILE = "coordinates.npy"
HEADER_BYTES = 128

# Mapped pages count as resident memory, so they are handed back whenever this much may have been touched.
_RESIDENT_BYTES = 64 * 2**20
# With each page that is read, the system may map a huge page's worth of its neighbours.
_READ_AROUND_BYTES = 2 * 2**20


class OtherFormatError(ValueError):
    """The store was written by a release with another format."""


class ClipStore:
    """The clips in a folder that `write_store` made.

    Attributes:
        labels, subjects, sites, sources: One entry per clip. An unknown subject or site is empty.
        shapes: Each clip's (persons, frames).
        originals: For each clip, the first with identical coordinates. That is usually the clip itself.
        skipped: The clips that could not be used.
        notices: Warnings about the data.
        signature: The state of the source when it was read.
        file_layouts: Those that a folder's files are in, before they are brought onto `layout`.
        fingerprint: A digest of the clips and their index, wherever they were read from.
    """

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / INDEX_FILE).read_bytes())
        if index["format_version"] != FORMAT_VERSION:
            raise OtherFormatError(f"{folder} has format {index['format_version']}, not {FORMAT_VERSION}")
        self.folder = folder
        self.layout = Layout.from_dict(index["layout"])
        self.file_layouts = [Layout.from_dict(layout) for layout in index["file_layouts"]]
        self.classes: list[str] = index["classes"]
        self.labels: Indices = np.array(index["labels"], dtype=np.int64)
        self.sources: list[str] = index["sources"]
        self.shapes: Indices = np.array(index["shapes"], dtype=np.int64)
        self._tags = {name: np.array(values, dtype=str) for name, values in index["tags"].items()}
        self.subjects, self.sites = self.tag("subject"), self.tag("site")
        self.skipped = [Skipped(**entry) for entry in index["skipped"]]
        self.notices = [Notice(**entry) for entry in index["notices"]]
        self.originals: Indices = np.array(index["originals"], dtype=np.int64)
        self.signature: str = index["signature"]
        self.fingerprint: str = index["fingerprint"]

        self._stored_joints = self.layout.num_joints
        self._kept_joints: list[int] | None = None
        sizes = self.shapes.prod(axis=1) * self._stored_joints * 3 * 4
        self._offsets = HEADER_BYTES + np.concatenate([[0], sizes.cumsum()])
        self._checksums: list[int] = index["checksums"]
        self._verified = np.zeros(len(self), dtype=bool)
        self._map_coordinates()

    def _map_coordinates(self) -> None:
        with (self.folder / COORDINATES_FILE).open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(self._map) != self._offsets[-1]:
            raise ValueError(f"{self.folder / COORDINATES_FILE} does not match its index")
        self._touched = 0

    def __len__(self) -> int:
        return len(self.labels)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_map"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._map_coordinates()

    def tag(self, name: str) -> Names:
        """A column of the index, such as `setup`. It is empty for clips without that tag."""
        return self._tags[name] if name in self._tags else np.full(len(self), "")

    def has(self, name: str) -> bool:
        """Whether every clip has this tag. `subject` and `site` count as tags."""
        return bool((self.tag(name) != "").all())

    def short_name(self, index: int) -> str:
        """A clip's source, without the folders that all sources share."""
        return self.sources[index][self._shared_folder_length :]

    @cached_property
    def _shared_folder_length(self) -> int:
        shared = os.path.commonprefix(self.sources)  # noqa: RUF071 (it is cut at a slash below)
        return shared.replace(os.sep, "/").rfind("/") + 1

    def verify(self) -> bool:
        """Whether every clip has the checksum that it was written with."""
        with (self.folder / COORDINATES_FILE).open("rb", buffering=2**20) as file:
            file.seek(HEADER_BYTES)
            found = [zlib.crc32(file.read(size)) for size in np.diff(self._offsets).tolist()]
        self._verified[:] = np.equal(found, self._checksums)
        return bool(self._verified.all())

    def clip(self, index: int) -> Floats:
        """A copy of one clip: float32 (persons, frames, joints, 3), NaN where something is missing."""
        index = range(len(self))[index]
        stored = self._stored(index)
        if not self._verified[index] and zlib.crc32(stored.data) != self._checksums[index]:
            with suppress(OSError):  # Without its index, the store is built again at the next start.
                (self.folder / INDEX_FILE).unlink()
            raise RunError(
                f"The clip store in {self.folder} is damaged. Run the command again to read the data anew, "
                "with --resume for a run. If the cache is read-only, set FEDGRAPH_CACHE to another folder."
            )
        self._verified[index] = True
        return stored.copy() if self._kept_joints is None else stored.take(self._kept_joints, axis=2)

    def _stored(self, index: int) -> Floats:
        """A view of one clip in the mapped file."""
        persons, frames = self.shapes[index].tolist()
        shape = (persons, frames, self._stored_joints, 3)
        stored: Floats = np.ndarray(shape, "<f4", self._map, int(self._offsets[index]))
        self._touched += stored.nbytes + _READ_AROUND_BYTES
        if min(self._touched, len(self._map)) > _RESIDENT_BYTES and hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)
            self._touched = 0
        return stored

    def with_layout(self, layout: LayoutLike | None) -> Self:
        """The same clips with only the joints of `layout`, matched by name. None keeps them all."""
        if layout is None:
            return self
        # Choosing joints does not turn the recordings over.
        chosen = replace(get_layout(layout), up=self.layout.up)
        if chosen == self.layout:
            return self
        kept = self.layout.indices(chosen.joints)
        view = copy.copy(self)
        view.layout = chosen
        view._kept_joints = kept if self._kept_joints is None else [self._kept_joints[i] for i in kept]
        view.fingerprint = hashlib.sha256(f"{self.fingerprint}{chosen.to_dict()}".encode()).hexdigest()
        return view
