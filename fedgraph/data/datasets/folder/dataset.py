"""The user's own recordings: a folder or zip with a manifest, `clips.csv`."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from fedgraph.config.data import DataConfig
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.folder.clips import read_clips
from fedgraph.data.datasets.folder.manifest import MANIFEST, MAX_MANIFEST_BYTES, REQUIRED, read_manifest
from fedgraph.data.datasets.folder.rows import Listed, locate_rows
from fedgraph.data.datasets.folder.scores import check_scores
from fedgraph.data.files.tree import File, FileTree
from fedgraph.data.formats.common.files import Finder, Place, fold, read_file
from fedgraph.data.notices import Notice, log_notices
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.text import first_few

_MANIFESTS = (MANIFEST, "clips.xlsx")


class Folder(Dataset):
    how_to_get = f"Pass a folder or zip that holds {MANIFEST}, with the columns {', '.join(REQUIRED)}."

    def open(self, config: DataConfig) -> ClipStore:
        declared, root = get_layout(config.layout) if config.layout else None, Path(str(config.path))
        pickle = Place(root) if root.suffix.lower() == ".pkl" and root.is_file() else None
        with Finder() as finder:
            file, base = _manifest_beside(root) if pickle else self._find_manifest(root, finder)
            required = ("path", "subject") if pickle else REQUIRED
            manifest = read_manifest(read_file(file, MAX_MANIFEST_BYTES), file.path, required, config.target)
            entries, notices = manifest.entries, manifest.notices
            if config.numeric_labels == "check":
                notices += check_scores([entry.label for entry in entries], manifest.target, file.path)
            if config.subject_ids == "per-site" and entries[0].site:
                entries = [replace(entry, subject=f"{entry.site}-{entry.subject}") for entry in entries]
            try:
                listed = locate_rows(entries, file.path, base, finder, pickle)
                notices += _path_notices(file, base, finder)
                choices = (config.subject_ids == "per-site", manifest.target, config.background)
                return cached_store(
                    "folder",
                    f"{file.path} {declared} {pickle} {choices}",
                    _signature(listed, notices),
                    lambda: read_clips(listed, file.path, declared, finder, notices, config.background),
                )
            except InputError:
                log_notices(notices)  # A misspelt column may be the cause.
                raise

    def check(self, store: ClipStore, config: DataConfig) -> Iterator[Notice]:
        sites = defaultdict(set)
        for subject, site in zip(store.subjects.tolist(), store.sites.tolist(), strict=True):
            sites[subject].add(site)
        shared = sorted(subject for subject in sites if len(sites[subject]) > 1)
        if shared and config.subject_ids is None:
            yield Notice(
                "subject_at_several_sites",
                f"{len(shared)} subject id(s) occur at several sites ({first_few(shared, 8)}), and each "
                "counts as one person. If each site numbers its own subjects, add --set "
                "data.subject_ids=per-site. If they are the same people, add --set data.subject_ids=shared.",
            )

    def preprocess_defaults(self, store: ClipStore) -> dict[str, Any]:
        return {"flat": bool((store.tag("dimensions") == "2").any())}

    def _find_manifest(self, root: Path, finder: Finder) -> tuple[File, Place]:
        """The manifest, and the folder that its paths start from."""
        if root.is_file() and root.suffix.lower() != ".zip":
            return File(root.as_posix()), Place(root.parent)
        found = next(filter(None, _manifests_under(Place(root), finder)), [])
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


def _manifests_under(root: Place, finder: Finder) -> Iterator[list[File]]:
    """The candidates by preference: at the top before any depth, and CSV before a workbook."""
    for name in _MANIFESTS:
        place = finder.locate(name, root)
        yield finder.files(place) if place else []
    files = finder.files(root)
    for name in _MANIFESTS:
        yield [file for file in files if fold(file.name) == name]


def _manifest_beside(pickle: Path) -> tuple[File, Place]:
    for name in (f"{pickle.stem}.csv", f"{pickle.stem}.xlsx", *_MANIFESTS):
        if (path := pickle.with_name(name)).is_file():
            return File(path.as_posix()), Place(pickle.parent)
    raise InputError(
        f"{pickle} does not say who is in each clip, so test subjects cannot be held out. Write "
        f"{pickle.with_suffix('.csv')}, with the columns frame_dir and subject and a row for each clip."
    )


def _path_notices(manifest: File, base: Place, finder: Finder) -> Iterator[Notice]:
    if len(starts := sorted(finder.dropped_starts)) > 1:
        yield Notice(
            "manifest",
            f"{manifest.path}: paths under {' and '.join(starts[:3])} were all looked up in {base}. If those "
            "are different folders, some rows now name the wrong file: write the paths from the "
            "manifest's folder.",
            manifest.path,
        )
    workbook = finder.locate(_MANIFESTS[1], base) if fold(manifest.name) == MANIFEST else None
    if workbook and finder.files(workbook):
        message = f"{manifest.path} is read, and {workbook} is not. Delete the one that is out of date."
        yield Notice("manifest", message, manifest.path)


def _signature(listed: list[Listed], notices: list[Notice]) -> str:
    """Changes with the manifest or a file that it lists, and not with whatever else is in the folder."""
    paths = sorted({clip.place.on_disk for clip in listed if clip.place})
    state = [(astuple(clip.entry), clip.recording, clip.layout) for clip in listed]
    stamps = [FileTree(path).signature() for path in paths]
    return hashlib.sha256(ascii((state, stamps, notices)).encode()).hexdigest()
