"""Northwestern-UCLA (Wang et al., CVPR 2014): ten actions seen by three Kinects, as JSON files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.named_files import files_named
from fedgraph.data.files.tree import FileTree
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.data.transforms.gaps import fill_gaps
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout

# By the action's number in a file's name.
ACTIONS = {
    1: "pick_up_with_one_hand",
    2: "pick_up_with_two_hands",
    3: "drop_trash",
    4: "walk_around",
    5: "sit_down",
    6: "stand_up",
    8: "donning",
    9: "doffing",
    11: "throw",
    12: "carry",
}
TRAINING_CAMERAS = ("v01", "v02")

_CLIP_NAME = re.compile(
    r"(?P<recording>a(?P<action>\d+)_(?P<subject>s\d+)_e\d+)_(?P<camera>v\d+)\.json", re.IGNORECASE
)


class NWUCLA(Dataset):
    splits = ("xview", "subject", "random")
    how_to_get = (
        "Get all_sqe.zip through the README of https://github.com/Uason-Chen/CTR-GCN, "
        "and pass the zip or its folder with --data PATH."
    )

    def open(self, config: DataConfig) -> ClipStore:
        with FileTree(Path(str(config.path))) as tree:
            contents = Contents(get_layout("ucla20"), list(ACTIONS.values()), self._read(tree))
            store = cached_store("nw-ucla", str(tree.root), tree.signature(".json"), lambda: contents)
        return store.with_layout(config.layout)

    def test_clips(self, store: ClipStore, config: DataConfig) -> Mask | None:
        return ~np.isin(store.tag("camera"), TRAINING_CAMERAS) if config.split == "xview" else None

    def validation_folds(self, store: ClipStore, config: DataConfig) -> list[Mask]:
        """Under `xview`, each training camera is scored after training on the other."""
        cameras = TRAINING_CAMERAS if config.split == "xview" else ()
        return [store.tag("camera") == camera for camera in cameras]

    def _read(self, tree: FileTree) -> Iterator[Item]:
        missing = f"no Northwestern-UCLA clips (files such as a01_s01_e00_v01.json). {self.how_to_get}"
        for file, name in files_named(tree, _CLIP_NAME, "Reading nw-ucla", missing):
            if int(name["action"]) not in ACTIONS:
                yield Skipped(file.path, f"Northwestern-UCLA has no action {name['action']}")
                continue
            label = list(ACTIONS).index(int(name["action"]))
            try:
                clip = read_clip(file.read())
            except InputError as reason:
                yield Skipped(file.path, str(reason), label)
            else:
                tags = {tag: name[tag].lower() for tag in ("camera", "recording")}
                yield ClipRecord(clip, label, file.path, name["subject"].lower(), tags=tags)


def read_clip(content: bytes) -> Floats:
    """(1, frames, 20, 3). A joint at exactly 0, 0, 0 is NaN."""
    try:
        joints = np.array([json.loads(content)["skeletons"]], dtype=np.float64)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("it is not JSON with an array of `skeletons`") from None
    if joints.shape[2:] != (20, 3):
        raise InputError(f"its skeletons have shape {joints.shape[1:]}, and not (frames, 20, 3)")
    joints[~joints.any(axis=3)] = np.nan
    return fill_gaps(joints)
