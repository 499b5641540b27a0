"""IntelliRehabDS (Miron et al., Data 6(5):46, 2021; CC BY 4.0): rehabilitation gestures on a Kinect v2."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.console import progress_bar
from fedgraph.data.arrays import Floats
from fedgraph.data.body.outliers import remove_outliers
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.download import DOWNLOADS
from fedgraph.data.files.tree import File, FileTree
from fedgraph.data.formats.kinect_text import read_kinect_text
from fedgraph.data.notices import Notice
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.data.tracking import stack_tracks
from fedgraph.data.transforms.gaps import fill_gaps
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.text import decode_text

CLASSES = (
    "elbow_flexion_left",
    "elbow_flexion_right",
    "shoulder_flexion_left",
    "shoulder_flexion_right",
    "shoulder_abduction_left",
    "shoulder_abduction_right",
    "shoulder_forward_elevation",
    "side_tap_left",
    "side_tap_right",
)
# The data set's own judgement of a repetition is 1 or 2. It marks 12 clips with 3, as unusable.
CORRECTNESS = ("correct", "incorrect")
# Each gesture's group, for clients with disjoint classes as in MMASD.
THEMES = (1, 1, 2, 2, 3, 3, 1, 2, 3)
# Every fifth of the 30 sorted ids.
TEST_SUBJECTS = ("101", "106", "204", "210", "215", "303")

_CLIP_NAME = re.compile(r"(?P<subject>\d+)_\d+_(?P<gesture>\d+)_\d+_\d+_.+\.txt", re.IGNORECASE)
_MAX_CLIP_BYTES = 2**27
JOINTS = 25


class IRDS(Dataset):
    test_subjects = TEST_SUBJECTS
    how_to_get = "Run `fedgraph data download irds`, or pass SkeletonData.zip or its folder with --data PATH."

    def locate(self, config: DataConfig) -> Path | None:
        downloaded = DOWNLOADS["irds"].default_path
        return downloaded if not config.path and downloaded.is_file() else super().locate(config)

    def open(self, config: DataConfig) -> ClipStore:
        by_correctness = config.target == "correctness"
        classes, name = (CORRECTNESS, "irds-correctness") if by_correctness else (CLASSES, "irds")
        with FileTree(Path(str(config.path))) as tree:
            contents = Contents(get_layout("ntu25"), classes, self._read(tree, by_correctness))
            store = cached_store(name, str(tree.root), tree.signature(".txt"), lambda: contents)
        return store.with_layout(config.layout)

    def _read(self, tree: FileTree, by_correctness: bool) -> Iterator[Item]:
        copies: dict[str, list[File]] = {}
        for file in tree.files():
            if _CLIP_NAME.fullmatch(file.name):
                copies.setdefault(file.name.lower(), []).append(file)
        # RawData has the same names in another format.
        clips = [
            usable[0]
            for _, files in sorted(copies.items())
            if (usable := [file for file in files if not file.folder.lower().endswith("/rawdata")])
        ]
        if not clips:
            raise InputError(
                f"{tree.root} holds no IRDS clips (files such as Simplified/101_18_0_1_1_stand.txt). "
                + self.how_to_get
            )
        gaps = 0
        with progress_bar() as progress:
            for file in progress.track(clips, description="Reading irds"):
                subject, _, digits, _, mark, *_ = file.name.split("_")
                gesture = int(digits)
                if gesture >= len(CLASSES):
                    reason = f"its gesture is {gesture}, but IRDS has 0 to {len(CLASSES) - 1}"
                    yield Skipped(file.path, reason)
                    continue
                if by_correctness and mark not in ("1", "2"):
                    yield Skipped(file.path, "the data set marks it as neither correct nor incorrect")
                    continue
                label = int(mark) - 1 if by_correctness else gesture
                try:
                    frames = read_irds_text(file.read(_MAX_CLIP_BYTES))
                except InputError as error:
                    yield Skipped(file.path, str(error), label)
                    continue
                gaps += int(np.isnan(frames).all(axis=(1, 2)).sum())
                clip, notices = remove_outliers(frames[None], file.path)
                yield from notices
                tags = {"theme": f"theme{THEMES[gesture]}"}
                yield ClipRecord(fill_gaps(clip), label, file.path, subject, f"cohort{subject[0]}", tags)
        if gaps:
            yield Notice("gaps", f"Unreadable frames in {tree.root}, kept as gaps: {gaps:,}.")


def read_irds_text(content: bytes) -> Floats:
    """(frames, 25, 3). An unreadable line is a frame of NaN, and a joint at exactly 0, 0, 0 is NaN."""
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    rows = [line.strip().rstrip(",") for line in lines if line.strip(", \t")]
    if not rows:
        raise InputError("it is empty")
    frames = np.full((len(rows), JOINTS * 3), np.nan)
    whole = [at for at, row in enumerate(rows) if row.count(",") == JOINTS * 3 - 1]
    try:
        if whole:
            frames[whole] = np.loadtxt([rows[at] for at in whole], delimiter=",", comments=None)
    except ValueError:  # Line by line is slower, and loses only the lines that are damaged.
        for at in whole:
            with suppress(ValueError):
                frames[at] = list(map(float, rows[at].split(",")))
    joints = frames.reshape(-1, JOINTS, 3)
    joints[~np.isfinite(joints).all(axis=2) | ~joints.any(axis=2)] = np.nan
    return _read_resaved(content) if np.isnan(joints).all() else joints


def _read_resaved(content: bytes) -> Floats:
    """The slower reader, for a file that has been through a spreadsheet."""
    with suppress(InputError):
        recording = read_kinect_text(decode_text(content, "the file"), "the file", ())
        if recording.tracks and recording.layout.num_joints == JOINTS:
            return stack_tracks(recording.tracks, len(recording.frames))[0]
    raise InputError(f"no line holds a skeleton of {JOINTS * 3} numbers")
