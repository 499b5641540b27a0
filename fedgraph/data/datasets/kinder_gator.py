"""Kinder-Gator (Aloba et al., Eurographics 2018): ten children and ten adults doing 58 motions."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.body.outliers import remove_outliers
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.named_files import files_named
from fedgraph.data.files.tree import FileTree
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import ClipRecord, Contents, Item, Skipped
from fedgraph.data.transforms.gaps import fill_gaps
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.text import snake_case

CLASSES = (
    "bend_your_knee_while_raising_your_leg", "bend_your_other_knee_while_raising_your_leg", "bow",
    "climb_and_imaginary_ladder", "do_a_forward_lunge", "do_two_jumping_jacks", "draw_a_circle",
    "draw_a_square", "draw_a_triangle", "draw_the_letter_a", "draw_the_letter_c", "draw_the_letter_k",
    "draw_the_letter_m", "draw_the_letter_x", "fly_like_a_bird", "fly_like_an_airplane", "jump",
    "jump_as_high_as_you_can", "kick_a_ball", "kick_a_ball_as_far_as_you_can",
    "kick_a_ball_as_far_as_you_can_with_the_other_leg", "kick_a_ball_with_the_other_leg",
    "lift_your_leg_to_one_side", "lift_your_leg_to_the_other_side", "make_the_letter_a",
    "make_the_letter_c", "make_the_letter_k", "make_the_letter_m", "make_the_letter_p", "make_the_letter_t",
    "make_the_letter_x", "make_the_letter_y", "point_at_the_camera", "punch",
    "push_an_imaginary_button_in_front_of_you", "put_your_hands_on_your_hips_and_lean_to_the_other_side",
    "put_your_hands_on_your_hips_and_lean_to_the_side", "put_your_hands_on_your_hips_and_twist",
    "raise_your_arm_to_one_side", "raise_your_arm_to_the_other_side", "raise_your_hand",
    "raise_your_other_hand", "run_in_place", "run_in_place_as_fast_as_you_can",
    "signal_someone_to_come_here", "signal_someone_to_stop", "swim",
    "swipe_across_an_imaginary_screen_in_front_of_you_from_left_to_right",
    "swipe_across_an_imaginary_screen_in_front_of_you_from_right_to_left", "throw_a_ball",
    "throw_a_ball_as_far_as_you_can", "throw_a_ball_as_far_as_you_can_with_the_other_arm",
    "throw_a_ball_with_your_other_arm", "touch_your_toes", "walk_in_place",
    "walk_in_place_as_fast_as_you_can", "wave_your_hand", "wave_your_other_hand",
)  # fmt: skip
# Each site's age group, training subjects and test subjects.
SITES = {
    "younger": ("child", ("106", "337", "595"), ("290", "342")),
    "older": ("child", ("103", "474", "723"), ("169", "644")),
    "students": ("adult", ("565", "604", "976"), ("577", "734")),
    "graduates": ("adult", ("876", "921", "970"), ("888", "934")),
}

_SITE_OF = {subject: site for site, (_, train, test) in SITES.items() for subject in (*train, *test)}
_CLIP_NAME = re.compile(r"POSE-p(?P<subject>\d+)_\d+-(?P<motion>.+)-\d+\.csv", re.IGNORECASE)


class KinderGator(Dataset):
    test_subjects = tuple(subject for _, _, test in SITES.values() for subject in test)
    how_to_get = (
        "Download https://jainlab.cise.ufl.edu/documents/dataset/Kinder_Gator_dataset.zip from its authors, "
        "and pass the zip or its folder with --data PATH."
    )

    def open(self, config: DataConfig) -> ClipStore:
        with FileTree(Path(str(config.path))) as tree:
            contents = Contents(get_layout("ucla20"), CLASSES, self._read(tree))
            store = cached_store("kinder-gator", str(tree.root), tree.signature(".csv"), lambda: contents)
        return store.with_layout(config.layout)

    def validation_folds(self, store: ClipStore, config: DataConfig) -> list[Mask]:
        """Three folds, each with one training subject of every site."""
        if not self.uses_test_subjects(config):
            return []
        folds = zip(*(train for _, train, _ in SITES.values()), strict=True)
        return [np.isin(store.subjects, fold) for fold in folds]

    def _read(self, tree: FileTree) -> Iterator[Item]:
        missing = f"no Kinder-Gator clips (files such as POSE-p106_05-Bow-1455361.csv). {self.how_to_get}"
        for file, name in files_named(tree, _CLIP_NAME, "Reading kinder-gator", missing):
            subject, motion = name["subject"], snake_case(name["motion"])
            if subject not in _SITE_OF or motion not in CLASSES:
                yield Skipped(file.path, "its subject or its motion is not one of Kinder-Gator's")
                continue
            label, site = CLASSES.index(motion), _SITE_OF[subject]
            try:
                clip, notices = remove_outliers(_read_clip(file.read()), file.path)
            except InputError as reason:
                yield Skipped(file.path, str(reason), label)
            else:
                yield from notices
                yield ClipRecord(
                    fill_gaps(clip), label, file.path, subject, site, {"age_group": SITES[site][0]}
                )


def _read_clip(content: bytes) -> Floats:
    """(1, frames, 20, 3), from a time and 60 coordinates a line. A joint at exactly 0, 0, 0 is NaN."""
    header, _, lines = content.partition(b"\n")
    if b"Timestamp,HipCenterX," not in header or not lines.strip():
        raise InputError("it lacks the header Timestamp,HipCenterX,... or the rows below it")
    try:
        rows = np.loadtxt(io.BytesIO(lines), delimiter=",", usecols=range(1, 61), ndmin=2)
    except ValueError as error:
        raise InputError(f"it is cut off or damaged ({error})") from None
    joints = rows.reshape(1, -1, 20, 3)
    joints[~joints.any(axis=3)] = np.nan
    return joints
