"""Opens the PYSKL or MMAction2 pickles whose clips a manifest lists."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from fedgraph.data.datasets.folder.rows import Listed
from fedgraph.data.formats import pyskl
from fedgraph.data.formats.common.files import Finder, Place
from fedgraph.data.notices import Notice
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.text import first_few


class Pickles:
    """The clips of each pickle by their `frame_dir`. They can be read until `cleanup` closes."""

    def __init__(self, listed: list[Listed], finder: Finder, cleanup: ExitStack) -> None:
        self._listed = {(row.place, row.frame_dir) for row in listed if row.frame_dir}
        self._clips: dict[Place | None, dict[str, list[pyskl.Entry]]] = {}
        for place in dict.fromkeys(row.place for row in listed if row.place and row.frame_dir):
            self._clips[place] = defaultdict(list)
            for file in finder.files(place)[:1]:
                scratch = cleanup.enter_context(tempfile.TemporaryFile(dir=cache_dir("stores")))  # noqa: SIM115
                with file.open() as stream:
                    for entry in pyskl.read_entries(stream, scratch, file.path):
                        self._clips[place][entry.frame_dir].append(entry)

    def entry(self, row: Listed) -> pyskl.Entry:
        clips = self._clips.get(row.place, {})
        found = clips.get(row.frame_dir, [])
        if len(found) != 1:
            raise InputError(
                f"the pickle has {len(found)} clips with this frame_dir, among {first_few([*clips], 3)}. "
                f"Correct line {row.entry.line} of the manifest."
            )
        return found[0]

    def labelled(self, row: Listed, manifest: str) -> Listed:
        """The row, with the pickle's label if the manifest has no such column."""
        if row.entry.label:
            return row
        try:
            label = np.ravel(self.entry(row).label).tolist()
        except InputError:  # The row is skipped when it is read.
            return row
        if len(label) != 1 or label[0] in (None, -1, ""):
            raise InputError(f"{row.recording} has the label {label}. Add a label column to {manifest}.")
        return replace(row, entry=replace(row.entry, label=str(label[0])))

    def unlisted(self) -> Iterator[Notice]:
        for place, clips in self._clips.items():
            if names := [name for name in clips if (place, name) not in self._listed]:
                message = f"{len(names):,} clip(s) of {place} are not in the manifest, and are left out"
                yield Notice("unread_files", f"{message}: {first_few(names, 3)}.", str(place))
