"""The `data` and `preprocess` sections of a run's configuration."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from fedgraph.errors import InputError, unknown_name

CLIENTS_BY = (
    "site",
    "theme",
    "subject",
    "setup",
    "camera",
    "subject-setup",
    "subject-camera",
    "iid",
    "dirichlet",
)
NORMALISATIONS = ("none", "centre", "scale", "facing", "view")
SAMPLINGS = ("uniform", "stgat", "freqmixformer")
STREAMS = ("joint", "bone", "motion", "bone-motion")
MAX_FRAMES = 100_000
MAX_PERSONS = 64

# What a preprocessing setting resolves to when neither the user nor the data set has a preference.
PREPROCESS_DEFAULTS: dict[str, Any] = {
    "normalise": "scale",
    "per_person": False,
    "flat": False,
    "sampling": "uniform",
    "rotation": 0.3,
    "scale": 0.1,
    "noise": 0.0,
}


def _require(holds: bool, key: str, value: object, allowed: str) -> None:
    if not holds:
        raise InputError(f"{key} is {value}, but it must be {allowed}.")


@dataclass
class DataConfig:
    """Which clips are used, who holds them, and which are held out. None is the data set's default.

    Args:
        dataset: The data set's name.
        path: Its folder or zip.
        layout: A layout's name or file. For a data set with a layout of its own, the joints to keep.
        clients_by: What makes a client; one of `CLIENTS_BY`.
        clients: The number of clients, for `iid` and `dirichlet`.
        split: `subject`, `random`, or a protocol of the data set.
        dirichlet_alpha: The concentration of `dirichlet`. Smaller makes clients differ more.
        test_fraction: The share of subjects, or of clips, that is held out.
        folds: Divide the subjects into this many folds, and test on one.
        fold: Which one, from 0.
        validation: Drop the test clips, and score fold `fold` of the training subjects in their place.
        seed: The seed of `random`, `iid` and `dirichlet`, if it is not to be the run's.
        child_only: For MMASD+, keep only the tracks labelled 1, which is probably the child.
    """

    dataset: str = "demo"
    path: str | None = None
    layout: str | None = None
    clients_by: str | None = None
    clients: int | None = None
    split: str | None = None
    dirichlet_alpha: float = 0.5
    test_fraction: float = 0.2
    folds: int | None = None
    fold: int = 0
    validation: bool = False
    seed: int | None = None
    child_only: bool = False

    def split_seed(self, run_seed: int) -> int:
        """The seed of all that decides which clips are scored."""
        return run_seed if self.seed is None else self.seed

    def check(self) -> None:
        """Refuse values that no data set could honour."""
        if self.clients_by is not None and self.clients_by not in CLIENTS_BY:
            raise unknown_name("--clients-by", self.clients_by, CLIENTS_BY)
        _require(self.clients is None or self.clients >= 1, "--clients", self.clients, "at least 1")
        alpha = self.dirichlet_alpha
        _require(0 < alpha < math.inf, "data.dirichlet_alpha", alpha, "above 0")
        _require(0 < self.test_fraction < 1, "data.test_fraction", self.test_fraction, "between 0 and 1")
        _require(self.folds is None or self.folds >= 2, "data.folds", self.folds, "at least 2")
        _require(self.seed is None or self.seed >= 0, "data.seed", self.seed, "0 or more")
        is_mmasd = self.dataset == "mmasd"
        _require(
            is_mmasd or not self.child_only, "data.child_only", "true", "false unless the data is MMASD+"
        )
        if self.num_folds is None:
            _require(self.fold == 0, "data.fold", self.fold, "0 unless data.folds is set")
        else:
            _require(0 <= self.fold < self.num_folds, "data.fold", self.fold, f"0 to {self.num_folds - 1}")

    @property
    def num_folds(self) -> int | None:
        return self.folds or (5 if self.validation else None)


@dataclass
class PreprocessConfig:
    """How a clip becomes a model's input. None means not yet resolved.

    Args:
        frames: The number of frames sampled.
        persons: The number of persons kept. Absent ones are zeros.
        normalise: One of `NORMALISATIONS`.
        per_person: Normalise each person alone, and not all of them by the first.
        flat: Drop z, so that 2D and 3D recordings look alike.
        sampling: One of `SAMPLINGS`.
        stream: One of `STREAMS`.
        rotation: In training, turn about each axis by up to this many radians.
        scale: In training, stretch each axis by up to this fraction.
        shrink: In training, reduce the range of motion by up to this fraction.
        noise: In training, the standard deviation of noise on each coordinate, after normalisation.
        mirror: In training, the chance of swapping left and right. Wrong where they are different classes.
    """

    frames: int | None = None
    persons: int | None = None
    normalise: str | None = None
    per_person: bool | None = None
    flat: bool | None = None
    sampling: str | None = None
    stream: str = "joint"
    rotation: float | None = None
    scale: float | None = None
    shrink: float = 0.0
    noise: float | None = None
    mirror: float = 0.0

    def resolved(self, defaults: Mapping[str, Any]) -> Self:
        """A copy in which `defaults`, then `PREPROCESS_DEFAULTS`, take the place of None."""
        values = {**PREPROCESS_DEFAULTS, **defaults}
        return replace(self, **{key: value for key, value in values.items() if getattr(self, key) is None})

    def check(self) -> None:
        """Refuse unknown names and impossible numbers."""
        for key, known in (("normalise", NORMALISATIONS), ("sampling", SAMPLINGS), ("stream", STREAMS)):
            if getattr(self, key) not in (None, *known):
                raise unknown_name(f"preprocess.{key}", getattr(self, key), known)
        for key, low, high in (
            ("frames", 1, MAX_FRAMES),
            ("persons", 1, MAX_PERSONS),
            ("rotation", 0, 3.1416),
            ("scale", 0, 0.9),
            ("shrink", 0, 0.95),
            ("noise", 0, 1000),
            ("mirror", 0, 1),
        ):
            value = getattr(self, key)
            _require(value is None or low <= value <= high, f"preprocess.{key}", value, f"{low} to {high}")
