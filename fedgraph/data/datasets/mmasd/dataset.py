"""MMASD (Li et al., ICMI 2023): autistic children in therapy. Also MMASD+, which is derived from it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from fedgraph.config.data import DataConfig
from fedgraph.console import log, progress_bar
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.mmasd.classes import CLASSES, THEMES
from fedgraph.data.datasets.mmasd.files import Found, Release, find_clips
from fedgraph.data.datasets.mmasd.tracks import layout_of, read_people
from fedgraph.data.files.tree import FileTree
from fedgraph.data.notices import Notice
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.errors import InputError

# Nobody has established which track is the child, so the two that rank highest are kept.
TRACKS_KEPT = 2
_CHILD_ROLE = "1"


class MMASD(Dataset):
    how_to_get = (
        "Download MMASD through the link in the README of https://github.com/Li-Jicheng/"
        "MMASD-A-Multimodal-Dataset-for-Autism-Intervention-Analysis and pass it, zipped or not, "
        "with --data PATH."
    )

    def open(self, config: DataConfig) -> ClipStore:
        with FileTree(Path(str(config.path))) as tree:
            key, signature = (
                f"{tree.root} {config.child_only} {config.rank_people}",
                tree.signature(".npz", ".csv"),
            )
            store = cached_store("mmasd", key, signature, lambda: _contents(tree, config))
        return store.with_layout(config.layout)

    def default_clients_by(self, store: ClipStore, split: str) -> str:
        return "theme"

    def preprocess_defaults(self, store: ClipStore) -> dict[str, Any]:
        # People stand at different distances from the camera, so each has a scale of their own.
        return {"per_person": True}


def _contents(tree: FileTree, config: DataConfig) -> Contents:
    log.info("Looking for MMASD in %s. It is read once, and then kept in the cache.", tree.root)
    listing = find_clips(tree)
    clips = listing.clips
    if config.child_only:
        clips = [found for found in clips if found.person[1] == _CHILD_ROLE]
        if not clips:
            raise InputError(
                f"data.child_only keeps the tracks of MMASD+ that are labelled {_CHILD_ROLE}, but "
                f"{tree.root} holds {listing.release} with no such label. Leave the setting out."
            )
    log.info("Found %s: %d clips.", listing.release, len(clips))
    items = chain(listing.skipped, _read(clips, listing.release, config.rank_people))
    return Contents(layout_of(listing.release), CLASSES, items)


def _read(clips: list[Found], release: Release, ranking: str) -> Iterator[Item]:
    crowded: list[str] = []
    gaps: Counter[str] = Counter()
    originals: dict[object, str] = {}
    with progress_bar() as progress:
        task = progress.add_task("Reading mmasd (files)", total=sum(len(found.files) for found in clips))
        for found in clips:
            try:
                people, dropped = read_people(found.files, release, TRACKS_KEPT, ranking, gaps)
            except InputError as reason:
                yield Skipped(found.path, str(reason), found.label)
                continue
            finally:
                progress.advance(task, len(found.files))
            content = found.clip, found.person, hashlib.sha256(people.tobytes()).digest()
            if (original := originals.setdefault(content, found.path)) != found.path:
                yield Skipped(found.path, f"it is a copy of {original}", found.label)
                continue
            if dropped:
                crowded.append(found.clip)
            theme = THEMES[found.label]
            tags = {"theme": theme, "recording": found.clip}
            yield ClipRecord(people, found.label, found.path, found.child, theme, tags)
    if crowded:
        yield Notice(
            "dropped_tracks",
            f"{len(crowded):,} clips have more than {TRACKS_KEPT} tracks, and the others were dropped. See "
            f"which were kept with `fedgraph data show {crowded[0]} --dataset mmasd --data PATH`.",
        )
    if gaps.total():
        causes = ", ".join(f"{count:,} {cause}" for cause, count in gaps.items() if count)
        yield Notice(
            "gaps", f"{gaps.total():,} frames of {release} are gaps: {causes}. Their clips are kept."
        )
