"""A generated data set in the shape of MMASD: 11 activities in three themes, whatever the run's seed."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.data.datasets.base import Dataset
from fedgraph.data.datasets.demo.activities import ACTIVITIES
from fedgraph.data.datasets.demo.body import LAYOUT
from fedgraph.data.datasets.demo.performer import Performer
from fedgraph.data.datasets.mmasd.classes import CLASSES, THEMES
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import ClipRecord, Contents
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout

# Each theme has its own room, and so its own camera angle. As in MMASD, some subjects are in two themes.
_CAMERAS = {"robotic": 0.0, "rhythm": 0.35, "yoga": -0.35}
_SUBJECTS = {"robotic": range(10), "rhythm": range(8, 18), "yoga": range(15, 25)}
_REPETITIONS = 4


class Demo(Dataset):
    synthetic = True
    how_to_get = "The demo data set is generated when it is first used."

    def locate(self, config: DataConfig) -> None:
        if config.path:
            raise InputError(
                f"--data {config.path} was given, but the data set is demo, which is generated. "
                "Say what the path holds with --dataset: folder, or a name from `fedgraph run --help`."
            )

    def open(self, config: DataConfig) -> ClipStore:
        contents = Contents(get_layout(LAYOUT), CLASSES, generate_clips())
        # Its source is the code that generates it.
        code = sorted(Path(__file__).parent.glob("*.py"))
        key = hashlib.sha256(b"".join(file.read_bytes() for file in code)).hexdigest()
        return cached_store("demo", key, "", lambda: contents).with_layout(config.layout)

    def default_clients_by(self, store: ClipStore, split: str) -> str:
        return "theme"


def generate_clips() -> Iterator[ClipRecord]:
    rng = np.random.default_rng(0)
    performers = [Performer.draw(rng) for _ in range(max(ids.stop for ids in _SUBJECTS.values()))]
    for label, (name, theme) in enumerate(zip(CLASSES, THEMES, strict=True)):
        for number in _SUBJECTS[theme]:
            subject = f"s{number + 1:02}"
            for repetition in range(_REPETITIONS):
                clip = performers[number].perform(ACTIVITIES[name], _CAMERAS[theme], rng)
                source = f"demo/{name}_{subject}_{repetition}"
                yield ClipRecord(clip[None], label, source, subject, theme, {"theme": theme})
