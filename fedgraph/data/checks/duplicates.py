"""Finds clips whose coordinates are identical."""

from collections.abc import Iterator

import numpy as np

from fedgraph.data.arrays import Indices, Mask
from fedgraph.data.notices import Notice
from fedgraph.data.store.reader import ClipStore
from fedgraph.text import first_few

_PAIRS_NAMED = 3


def across_split(store: ClipStore, train: Mask, test: Mask) -> Indices:
    """The scored clips that are identical to a training clip."""
    return np.flatnonzero(test & np.isin(store.originals, store.originals[train]))


def check_duplicates(store: ClipStore, train: Mask, test: Mask) -> Iterator[Notice]:
    """One warning for the duplicates across the split, and one for those within a side."""
    leaked = across_split(store, train, test)
    if len(leaked):
        trained = {store.originals[clip]: clip for clip in np.flatnonzero(train)}
        pairs = [(clip, trained[store.originals[clip]]) for clip in leaked]
        yield Notice(
            "duplicates_across_split",
            f"{len(leaked):,} of the {test.sum():,} scored clips are duplicates of training clips "
            f"({_describe(store, pairs)}). A run reports its accuracy with and without them.",
            store.sources[leaked[0]],
        )
    pairs = []
    for side in (train, test & ~np.isin(np.arange(len(store)), leaked)):
        clips = np.flatnonzero(side)
        _, first, groups = np.unique(store.originals[clips], return_index=True, return_inverse=True)
        originals = clips[first[groups]]
        pairs += zip(clips[originals != clips], originals[originals != clips], strict=True)
    if pairs:
        yield Notice(
            "duplicates",
            f"{len(pairs):,} clip(s) are duplicates of another on the same side of the split "
            f"({_describe(store, pairs)}). All are used, so delete any that were copied by mistake.",
            store.sources[pairs[0][0]],
        )


def _describe(store: ClipStore, pairs: list[tuple[np.int64, np.int64]]) -> str:
    def pair(copy: np.int64, original: np.int64) -> str:
        columns = {"label": store.labels, "subject": store.subjects, "site": store.sites}
        differing = [name for name, column in columns.items() if column[copy] != column[original]]
        detail = f" with another {' and '.join(differing)}" if differing else ""
        return f"{store.short_name(int(copy))} repeats {store.short_name(int(original))}{detail}"

    return first_few([pair(*each) for each in pairs[: _PAIRS_NAMED + 1]], _PAIRS_NAMED)
