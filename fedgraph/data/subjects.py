"""Whose clips a run uses, and whether an id that a user gives is theirs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fedgraph.data.formats.common.files import fold
from fedgraph.data.store.reader import ClipStore


@dataclass(frozen=True)
class SubjectUse:
    """The clips of one subject at one site. An id or a site that is unknown is empty.

    Attributes:
        train_clips: Those that a model learns from, which include an unseen client's support clips.
    """

    subject: str
    site: str
    train_clips: int
    test_clips: int


def subject_uses(store: ClipStore, trained: Iterable[int], tested: Iterable[int]) -> list[SubjectUse]:
    """One entry for each subject and site among these clips of `store`."""
    owners = list(zip(store.subjects.tolist(), store.sites.tolist(), strict=True))
    train, test = (Counter(owners[clip] for clip in clips) for clips in (trained, tested))
    return [SubjectUse(*owner, train[owner], test[owner]) for owner in sorted(train | test)]


def is_subject(wanted: str, subject: str, site: str) -> bool:
    """Compares as a manifest does. Under `data.subject_ids=per-site`, an id has its site in front."""
    subject, prefix = fold(subject), f"{fold(site)}-" if site else ""
    return bool(subject) and fold(wanted) in (subject, prefix + subject, subject.removeprefix(prefix))
