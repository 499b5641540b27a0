"""Warnings about data, in a form that can be stored, listed and shown."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fedgraph.console import log

_SHOWN_OF_A_KIND = 5


@dataclass(frozen=True)
class Notice:
    """One entry of `fedgraph data info`'s `warnings`.

    Attributes:
        kind: A short name in snake case, such as `duplicates`. It names no file and no person.
        message: The whole warning, with its remedy.
        path: The file that it is about. Empty if it is about the data set as a whole.
    """

    kind: str
    message: str
    path: str = ""


def log_notices(notices: Iterable[Notice]) -> None:
    """Log the first few warnings of each kind, and the number of the others."""
    counts: Counter[str] = Counter()
    for notice in notices:
        counts[notice.kind] += 1
        if counts[notice.kind] <= _SHOWN_OF_A_KIND:
            log.warning("%s", notice.message)
    for kind, count in counts.items():
        if count > _SHOWN_OF_A_KIND:
            more = count - _SHOWN_OF_A_KIND
            log.warning("... and %d more (%s). `fedgraph data info --json` lists them all.", more, kind)
