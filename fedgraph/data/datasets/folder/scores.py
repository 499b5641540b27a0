"""Tells a column of numeric scores from one of numbered classes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from fedgraph.data.notices import Notice
from fedgraph.errors import InputError
from fedgraph.text import first_few

# A rating scale of up to this many steps can be learned as classes.
_MOST_GRADES = 11
_NUMBER = re.compile(r"[-+−]?(\d+|(?P<fraction>\d*[.,]\d+(e[-+]?\d+)?))( ?%)?", re.IGNORECASE)
# Scores scatter, so some occur once. Classes are recorded on purpose, each about as often.
_SINGLE_SHARE, _UNEVEN = 0.2, 3


def check_scores(labels: Sequence[str], column: str, manifest: str) -> Iterator[Notice]:
    """Refuse labels that are plainly scores, and warn of those that may be."""
    counts = Counter(labels)
    numbers = {label: found for label in counts if (found := _NUMBER.fullmatch(label))}
    # A few cells may say "absent" or the like.
    if len(numbers) <= _MOST_GRADES or len(numbers) < 0.8 * len(counts):
        return
    sizes = [counts[label] for label in numbers]
    message = (
        f"{manifest}: the column '{column}' holds {len(numbers)} different numbers "
        f"({first_few([*numbers], 4)}), which look like scores. fedgraph learns classes, and each number "
        "would be one. Add a column that groups them, such as low and high, and name it with --set "
        "data.target=COLUMN. If the numbers do name classes, add --set data.numeric_labels=classes."
    )
    is_scattered = max(sizes) > 1 and sizes.count(1) >= _SINGLE_SHARE * len(sizes)
    if column != "label" or is_scattered or any(found["fraction"] for found in numbers.values()):
        raise InputError(message)
    if max(sizes) > _UNEVEN * min(sizes):
        yield Notice("numeric_labels", message, manifest)
