"""The user's own recordings: a folder or zip with a manifest, `clips.csv`."""

import hashlib
from dataclasses import astuple
from pathlib import Path
from typing import Any

from fedgraph.config.data import DataConfig
from fedgraph.console import log
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.folder.clips import Listed, read_clips
from fedgraph.data.datasets.folder.manifest import (
    MANIFEST,
    MAX_MANIFEST_BYTES,
    REQUIRED,
    Entry,
    read_manifest,
)
from fedgraph.data.files.tree import File, FileTree
from fedgraph.data.formats.common.files import Finder, Place, fold, read_file
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names
from fedgraph.text import decode_text


class Folder(Dataset):
    how_to_get = f"Pass a folder or zip that holds {MANIFEST}, with the columns {', '.join(REQUIRED)}."

    def open(self, config: DataConfig) -> ClipStore:
        declared = get_layout(config.layout) if config.layout else None
        with Finder() as finder:
            manifest, base = self._find_manifest(Path(str(config.path)), finder)
            text = decode_text(read_file(manifest, MAX_MANIFEST_BYTES), manifest.path)
            entries = read_manifest(text, manifest.path)
            layouts = _layouts(entries, manifest.path, base, finder)
            listed = [
                Listed(entry, finder.locate(entry.path, base), layouts.get(entry.layout)) for entry in entries
            ]
            if len(starts := sorted(finder.dropped_starts)) > 1:
                log.warning(
                    "%s: paths under %s were all looked up in %s. If those are different folders, some rows "
                    "now name the wrong file: write the paths from the manifest's folder.",
                    manifest.path,
                    " and ".join(starts[:3]),
                    base,
                )
            return cached_store(
                "folder",
                f"{manifest.path} {declared}",
                _signature(listed),
                lambda: read_clips(listed, manifest.path, declared, finder),
            )

    def preprocess_defaults(self, store: ClipStore) -> dict[str, Any]:
        return {"flat": bool((store.tag("dimensions") == "2").any())}

    def _find_manifest(self, root: Path, finder: Finder) -> tuple[File, Place]:
        """The manifest, and the folder that its paths start from."""
        if root.is_file() and root.suffix.lower() != ".zip":
            return File(root.as_posix()), Place(root.parent)
        at_top = finder.locate(MANIFEST, Place(root))
        found = finder.files(at_top) if at_top else []
        found = found or [file for file in finder.files(Place(root)) if fold(file.name) == MANIFEST]
        if not found:
            raise InputError(f"There is no {MANIFEST} in {root}. {self.how_to_get}")
        if len(found) > 1:
            raise InputError(
                f"{root} has no {MANIFEST} of its own, but holds {found[0].path} and {found[1].path}. "
                "Pass one of their folders, or list all clips in one manifest with a site column."
            )
        if found[0].member is None:
            return found[0], Place(Path(found[0].folder))
        return found[0], Place(root, Path(found[0].folder).relative_to(root).parts)


def _layouts(entries: list[Entry], manifest: str, base: Place, finder: Finder) -> dict[str, Layout]:
    """The layouts that the manifest's layout column names. Files are looked for beside the manifest."""
    layouts = {}
    for entry in entries:
        if entry.layout and entry.layout not in layouts:
            place = None if fold(entry.layout) in layout_names() else finder.locate(entry.layout, base)
            try:
                if place and place.within:
                    raise InputError(
                        f"'{entry.layout}' is no shipped layout. To use a layout file, unzip the data."
                    )
                layouts[entry.layout] = get_layout(place.on_disk if place else entry.layout)
            except InputError as error:
                raise InputError(f"{manifest}, line {entry.line}: {error}") from None
    return layouts


def _signature(listed: list[Listed]) -> str:
    """Changes with the manifest or a file that it lists, and not with whatever else is in the folder."""
    paths = sorted({clip.place.on_disk for clip in listed if clip.place})
    state = [(astuple(clip.entry), str(clip.place), clip.layout) for clip in listed]
    stamps = [FileTree(path).signature() for path in paths]
    return hashlib.sha256(ascii((state, stamps)).encode()).hexdigest()
