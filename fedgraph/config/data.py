"""The `data` and `preprocess` sections of a run's configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from fedgraph.config.fields import setting
from fedgraph.errors import InputError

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
SAMPLINGS = ("uniform", "random", "stgat", "freqmixformer")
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


def _fold_rule(data: "DataConfig") -> str | None:
    if data.num_folds is None:
        return "0 unless data.folds is set" if data.fold else None
    return None if 0 <= data.fold < data.num_folds else f"0 to {data.num_folds - 1}"


def _child_only_rule(data: "DataConfig") -> str | None:
    return "false unless the data is MMASD+" if data.child_only and data.dataset != "mmasd" else None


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
        rank_people: For MMASD, whether tracks are ranked by presence, size and movement (`activity`), or
            by `length` alone.
        subject_ids: For a folder, whether an id at two sites is one person (`shared`) or two (`per-site`).
            None is `shared`, with a warning if that makes a difference.
        target: What is learned: for IRDS, `gesture` or `correctness`; for a folder, a column of its manifest.
        numeric_labels: For a folder, whether labels that are many numbers are `classes`, or are put to a
            `check` that refuses scores.
        background: For a folder, learn what lies between the labelled ranges as a class of its own.
    """

    dataset: str = "demo"
    path: str | None = None
    layout: str | None = None
    clients_by: str | None = setting(None, choices=CLIENTS_BY)
    clients: int | None = setting(None, at_least=1)
    split: str | None = None
    dirichlet_alpha: float = setting(0.5, above=0)
    test_fraction: float = setting(0.2, above=0, below=1)
    folds: int | None = setting(None, at_least=2)
    fold: int = setting(0, rule=_fold_rule)
    validation: bool = False
    seed: int | None = setting(None, at_least=0)
    child_only: bool = setting(False, rule=_child_only_rule)
    rank_people: str = setting("activity", choices=("activity", "length"))
    subject_ids: str | None = setting(None, choices=("shared", "per-site"))
    target: str | None = None
    numeric_labels: str = setting("classes", choices=("classes", "check"))
    background: bool = False

    def check_labels(self) -> None:
        """Refuse labels that the data set lacks. A coordinator knows no data set, so loading cannot do it."""
        if self.dataset == "folder":
            return
        if self.background:
            raise InputError(
                f"data.background needs the uncut recordings of --dataset folder, and {self.dataset} has cut "
                "clips. Leave it out."
            )
        targets = ("gesture", "correctness") if self.dataset == "irds" else ()
        if self.target not in (None, *targets):
            remedy = (
                f"Use {' or '.join(targets)}"
                if targets
                else "Only irds and folder have a choice: leave it out"
            )
            raise InputError(f"data.target is '{self.target}', which {self.dataset} does not have. {remedy}.")

    def split_seed(self, run_seed: int) -> int:
        """The seed of all that decides which clips are scored."""
        return run_seed if self.seed is None else self.seed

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
        turn: In training, also turn a 3D clip about the vertical by up to this many radians.
        bone_jitter: In training, the standard deviation of a random linear map of each bone.
        crops: In evaluation, average the logits of this many crops in time.
        window: Under `data.background`, the middle length of the windows, in seconds.
    """

    frames: int | None = setting(None, between=(1, MAX_FRAMES))
    persons: int | None = setting(None, between=(1, MAX_PERSONS))
    normalise: str | None = setting(None, choices=NORMALISATIONS)
    per_person: bool | None = None
    flat: bool | None = None
    sampling: str | None = setting(None, choices=SAMPLINGS)
    stream: str = setting("joint", choices=STREAMS)
    rotation: float | None = setting(None, between=(0, 3.1416))
    scale: float | None = setting(None, between=(0, 0.9))
    shrink: float = setting(0.0, between=(0, 0.95))
    noise: float | None = setting(None, between=(0, 1000))
    mirror: float = setting(0.0, between=(0, 1))
    turn: float = setting(0.0, between=(0, 3.1416))
    bone_jitter: float = setting(0.0, between=(0, 1))
    crops: int = setting(1, between=(1, 32))
    window: float | None = setting(None, between=(0.25, 60))

    def resolved(self, defaults: Mapping[str, Any]) -> Self:
        """A copy in which `defaults`, then `PREPROCESS_DEFAULTS`, take the place of None."""
        values = {**PREPROCESS_DEFAULTS, **defaults}
        return replace(self, **{key: value for key, value in values.items() if getattr(self, key) is None})
