"""NTU RGB+D 60 (Shahroudy et al., CVPR 2016) and 120 (Liu et al., TPAMI 2020), with their protocols."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Mask
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.ntu import sources as ntu_sources
from fedgraph.data.datasets.ntu.classes import CLASSES
from fedgraph.data.files.tree import File, FileTree
from fedgraph.data.formats.ntu_skeleton import PERSONS
from fedgraph.data.notices import Notice
from fedgraph.data.partition.clients import SYNTHETIC_PARTITIONS
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import Contents
from fedgraph.errors import InputError
from fedgraph.text import first_few

# NTU 60 has performers 1 to 40, so its list is the start of NTU 120's.
TRAINING_PERFORMERS = (
    *(1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38),
    *(45, 46, 47, 49, 50, 52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86),
    *(89, 91, 92, 93, 94, 95, 97, 98, 100, 103),
)
# Each protocol's column of the index, and the values that train.
PROTOCOLS = {
    "xsub": ("subject", [f"P{performer:03}" for performer in TRAINING_PERFORMERS]),
    "xview": ("camera", ["C002", "C003"]),
    "xsetup": ("setup", [f"S{setup:03}" for setup in range(2, 33, 2)]),
}


class _NTU(Dataset):
    name: str
    num_classes: int
    #: The clips that published results use: all but those on the authors' list of missing skeletons.
    usable_clips: int

    splits = (*PROTOCOLS, "subject", "random")
    how_to_get = (
        "Get the skeletons through github.com/shahroudy/NTURGB-D, and pass their folder or zip with "
        "--data PATH. A PYSKL .pkl, a folder of ST-GCN arrays or a CTR-GCN .npz also works."
    )

    def open(self, config: DataConfig) -> ClipStore:
        with FileTree(Path(str(config.path))) as tree, ExitStack() as cleanup:
            store = cached_store(
                self.name, str(tree.root), tree.signature(), lambda: self._contents(tree, config, cleanup)
            )
        if not store.has("subject"):
            _require_synthetic_clients(config)
        return store.with_layout(config.layout)

    def check(self, store: ClipStore, config: DataConfig) -> Iterator[Notice]:
        if len(store) != self.usable_clips:
            yield Notice(
                "clip_count",
                f"This copy of {self.name} has {len(store):,} usable clips, "
                f"and published results use {self.usable_clips:,}.",
            )

    def test_clips(self, store: ClipStore, config: DataConfig) -> Mask | None:
        if config.split not in PROTOCOLS:
            return None
        column, training = PROTOCOLS[config.split]
        return ~np.isin(store.tag(column), training)

    def default_clients_by(self, store: ClipStore, split: str) -> str:
        return "setup" if split == "xsetup" else super().default_clients_by(store, split)

    def persons(self, store: ClipStore) -> int:
        return PERSONS

    def preprocess_defaults(self, store: ClipStore) -> dict[str, Any]:
        # Turning a body to one view takes depth, which pixels (y down) do not have.
        is_flat = store.layout.up == "-y"
        return {"normalise": "scale" if is_flat else "view"}

    def _contents(self, tree: FileTree, config: DataConfig, cleanup: ExitStack) -> Contents:
        files = [f for f in tree.files() if f.name.lower().endswith((".skeleton", ".npy", ".pkl", ".npz"))]
        raw = [file for file in files if file.name.lower().endswith(".skeleton")]
        arrays = [file for file in files if ntu_sources.STGCN_ARRAY.fullmatch(file.name)]
        packed = [file for file in files if _is_packed(file)]
        if raw:
            source, unread = ntu_sources.raw_files(raw, self.num_classes, cleanup), arrays + packed
        elif arrays:
            source, unread = ntu_sources.stgcn_arrays(arrays, files, self.num_classes), packed
        elif not packed:
            raise InputError(
                f"{tree.root} holds no NTU clips (files such as S001C001P001R001A001.skeleton). "
                + self.how_to_get
            )
        elif len(packed) > 1:
            raise InputError(f"{tree.root} holds several data files: {_some(packed)}. Pass one as --data.")
        elif packed[0].name.lower().endswith(".pkl"):
            source, unread = ntu_sources.pyskl_pickle(packed[0], self.num_classes, cleanup), []
        else:
            _require_synthetic_clients(config)
            source, unread = ntu_sources.ctrgcn_archive(packed[0], self.num_classes), []
        notices = (
            [Notice("unread_files", f"Not read: {_some(unread)}. To use one, pass it as --data.")]
            if unread
            else []
        )
        return Contents(source.layout, CLASSES[: self.num_classes], chain(source.items, notices))


class NTU60(_NTU):
    name, num_classes, usable_clips = "ntu60", 60, 56_578


class NTU120(_NTU):
    name, num_classes, usable_clips = "ntu120", 120, 113_945


def _is_packed(file: File) -> bool:
    """Whether one file may hold the whole data set."""
    name = file.name.lower()
    return name.endswith((".pkl", ".npz")) and not name.endswith("_label.pkl")


def _some(files: list[File]) -> str:
    return first_few([file.path for file in files], 4)


def _require_synthetic_clients(config: DataConfig) -> None:
    if config.clients_by not in (None, *SYNTHETIC_PARTITIONS):
        raise InputError(
            f"{config.path} is a CTR-GCN archive, which has no subject or setup ids, so it cannot have "
            f"clients by {config.clients_by}. Use --clients-by iid or dirichlet, or pass the raw "
            "skeletons, a PYSKL pickle or ST-GCN arrays."
        )
