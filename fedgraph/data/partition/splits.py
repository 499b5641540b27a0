"""Divides the clips into training clips and scored clips."""

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.console import log
from fedgraph.data.arrays import Indices, Mask, Names
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.partition.subject_folds import divide_subjects, hold_out_subjects
from fedgraph.data.store.reader import ClipStore
from fedgraph.errors import InputError, unknown_name

# The split's name when the clips themselves say which side they are on.
FIXED = "fixed"


def resolve_split(store: ClipStore, dataset: Dataset, asked: str | None) -> str:
    """The name of the split that will be used."""
    fixed = bool((store.tag("split") != "").any())
    if asked not in (None, *dataset.splits) and not (fixed and asked == FIXED):
        raise unknown_name("--split for this data set", asked, dataset.splits)
    if not fixed:
        return asked or dataset.splits[0]
    if asked not in (None, FIXED):
        log.warning("The data has a split of its own, which overrides --split %s.", asked)
    return FIXED


def split_clips(
    store: ClipStore, dataset: Dataset, config: DataConfig, rng: np.random.Generator
) -> tuple[Mask, Mask]:
    """The training clips and the scored clips. A clip may be in neither."""
    everything = np.ones(len(store), dtype=bool)
    if config.folds and not config.validation:
        if config.split != "subject":
            raise InputError(
                f"data.folds divides the subjects, but the split is '{config.split}'. "
                "Use --split subject, or set data.validation=true to fold the training clips alone."
            )
        test = _fold(store, everything, _subjects(store), config)
        train = ~test
    elif config.split == FIXED:
        train, test = _fixed(store, config)
    else:
        test = _test_clips(store, dataset, config, rng)
        train = ~test

    if config.validation and train.any():
        train, test = _validation(store, dataset, config, train)
    for side, clips in (("training", train), ("test", test)):
        if not clips.any():
            raise InputError(
                f"The split '{config.split}' leaves no {side} clips among these {len(store)}. "
                "Add clips for that side, or choose another split."
            )
    return train, test


def _test_clips(store: ClipStore, dataset: Dataset, config: DataConfig, rng: np.random.Generator) -> Mask:
    test = dataset.test_clips(store, config)
    if test is not None:
        return test
    if config.split == "random":
        return _at_random(store, config.test_fraction, rng)
    subjects = _numbered(_subjects(store))
    count = int(subjects.max()) + 1
    if count < 2:
        raise InputError("A split by subject needs two subjects, and there is one. Use --split random.")
    fewest = _share(count, config.test_fraction)
    # The default fraction gives way to testing every class at every site. One that the user chose does not.
    most = max(fewest, count // 2) if config.test_fraction == DataConfig.test_fraction else fewest
    test = hold_out_subjects(subjects, _cells(store), fewest, most)
    if (tested := len(np.unique(subjects[test]))) > fewest:
        log.info(
            "Holding out %d of %d subjects, since %d would leave classes untested.", tested, count, fewest
        )
    return test


def _validation(store: ClipStore, dataset: Dataset, config: DataConfig, train: Mask) -> tuple[Mask, Mask]:
    """The training clips divided again: as they are marked, by the protocol's folds, or by subject."""
    marked = store.tag("split") == "val"
    if marked.any() and not (config.folds or config.fold):
        return train, marked
    own = dataset.validation_folds(store, config)
    if own and config.folds in (None, len(own)):
        if config.fold >= len(own):
            raise InputError(
                f"data.fold is {config.fold}, but {config.dataset} has the validation folds 0 to "
                f"{len(own) - 1}. Choose one of them, or set data.folds to divide the subjects anew."
            )
        scored = train & own[config.fold]
    else:
        scored = _fold(store, train, store.subjects if store.has("subject") else _recordings(store), config)
    return train & ~scored, scored


def _fixed(store: ClipStore, config: DataConfig) -> tuple[Mask, Mask]:
    sides = store.tag("split")
    val, test = sides == "val", sides == "test"
    if val.any() and not config.validation:
        if not test.any():
            log.warning("No clip is marked test, so the %d val clips are scored.", val.sum())
            return ~val, val
        log.info("The %d val clips are set aside; --set data.validation=true scores them.", val.sum())
    return ~(val | test), test


def _at_random(store: ClipStore, fraction: float, rng: np.random.Generator) -> Mask:
    """Hold out the same share of every class at every site. A recording's clips stay together."""
    _, first, recordings = np.unique(_recordings(store), return_index=True, return_inverse=True)
    cells = _cells(store)[first]
    tested = np.zeros(len(first), dtype=bool)
    for cell in np.unique(cells):
        members = rng.permutation(np.flatnonzero(cells == cell))
        tested[members[: _share(len(members), fraction)]] = True
    return tested[recordings]


def _fold(store: ClipStore, among: Mask, owners: Names, config: DataConfig) -> Mask:
    subjects = _numbered(owners[among])
    count = int(subjects.max()) + 1
    folds = config.folds or max(2, min(config.num_folds or 0, count))
    if count < folds or config.fold >= folds:
        raise InputError(
            f"Fold {config.fold} of {folds} needs more than the {count} subjects that there are to divide. "
            "Lower data.folds and data.fold, or add subjects."
        )
    sizes = [len(range(fold, count, folds)) for fold in range(folds)]
    chosen = np.zeros(len(store), dtype=bool)
    chosen[among] = divide_subjects(subjects, _numbered(_cells(store)[among]), sizes, folds) == config.fold
    return chosen


def _share(count: int, fraction: float) -> int:
    """`fraction` of `count`, leaving something on each side where that is possible."""
    return min(max(round(count * fraction), 1), count - 1)


def _numbered(values: Names | Indices) -> Indices:
    return np.unique(values, return_inverse=True)[1]


def _cells(store: ClipStore) -> Indices:
    return _numbered(_numbered(store.sites) * len(store.classes) + store.labels)


def _recordings(store: ClipStore) -> Names:
    named = store.tag("recording")
    return np.where(named == "", np.char.add("#", np.arange(len(store)).astype(str)), named)


def _subjects(store: ClipStore) -> Names:
    if not store.has("subject"):
        raise InputError(
            "These clips have no subject ids, so they cannot be split by subject. Use --split random."
        )
    return store.subjects
