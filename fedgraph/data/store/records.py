"""The records that a data set's reader passes to the clip store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fedgraph.data.arrays import Floats
from fedgraph.data.notices import Notice
from fedgraph.skeleton import Layout


@dataclass(frozen=True)
class ClipRecord:
    """One labelled clip.

    Args:
        coordinates: (persons, frames, joints, 2 or 3), the main person first. What is missing is NaN.
        label: An index into the data set's classes.
        source: Where it was read from.
        subject: Who is in it. Empty if that is not known.
        site: Where it was recorded. Empty if that is not known.
        tags: Further columns of the index. Splits and clients use `theme`, `setup`, `split`
            (`train`, `val` or `test`) and `recording` (clips that share one stay on one side of a split).
    """

    coordinates: Floats
    label: int
    source: str
    subject: str = ""
    site: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Skipped:
    """A clip that cannot be used, and its class if that is known."""

    path: str
    reason: str
    label: int | None = None


Item = ClipRecord | Skipped | Notice


@dataclass(frozen=True)
class Contents:
    """A data set, ready to be read clip by clip.

    Args:
        file_layouts: Those that its files are in, if the clips were converted to `layout`.
    """

    layout: Layout
    classes: Sequence[str]
    items: Iterable[Item]
    file_layouts: Sequence[Layout] = ()
