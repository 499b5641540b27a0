"""Under `data.background`, a stored clip stands for the windows whose middle lies in it."""

from collections import defaultdict

import numpy as np

from fedgraph.data.arrays import Floats, Mask
from fedgraph.data.formats.common.files import fold
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.transforms.windows import SCALES, Windows, frames_seen
from fedgraph.data.uncut import BACKGROUND

# In seconds. They are few, since a site tells the coordinator its choice.
_DEFAULT_WINDOWS = np.array([0.5, 0.75, 1.0, 1.5, 2.0, 3.0])
_SHARE_OF_RANGE = 0.7
# Training goes a little beyond the lengths that are used, so that these are not its extremes.
_LOG_SCALES = np.log([0.9 * SCALES[0], 1.1 * SCALES[-1]])


def default_window(store: ClipStore, train: Mask) -> float:
    """A `preprocess.window` to suit the labelled training clips. Of several sites' choices, the longest."""
    seconds = store.shapes[:, 1] / store.tag("rate").astype(float)
    labelled = train & np.array([fold(name) != BACKGROUND for name in store.classes])[store.labels]
    medians = [np.median(seconds[labelled & (store.sites == site)]) for site in set(store.sites[labelled])]
    wanted = _SHARE_OF_RANGE * max(medians, default=_DEFAULT_WINDOWS[0])
    return float(_DEFAULT_WINDOWS[np.abs(np.log(_DEFAULT_WINDOWS / wanted)).argmin()])


class TrainingWindows:
    """Cuts windows from a store whose clips tile their recordings.

    The tags `timeline`, `offset` and `rate` say which clips adjoin, where each begins, and at what pace.
    """

    def __init__(self, store: ClipStore, seconds: float, persons: int, frames: int) -> None:
        self._store, self._seconds, self._persons, self._frames = store, seconds, persons, frames
        self._rates = store.tag("rate").astype(float)
        self._starts = store.tag("offset").astype(np.int64)
        self._stops = self._starts + store.shapes[:, 1]
        self._timelines: list[str] = store.tag("timeline").tolist()
        members = defaultdict(list)
        for index, timeline in enumerate(self._timelines):
            members[timeline].append(index)
        self._members = {timeline: np.array(indices) for timeline, indices in members.items()}

    def __call__(self, index: int, rng: np.random.Generator | None = None) -> Floats:
        """A window of any length around any frame of a clip. Without `rng`, that of its middle frame."""
        own = self._store.clip(index)[: self._persons]
        seen = np.flatnonzero(frames_seen(own))
        middle = self._starts[index] + seen[len(seen) // 2 if rng is None else rng.integers(len(seen))]
        seconds = self._seconds * (1 if rng is None else np.exp(rng.uniform(*_LOG_SCALES)))
        rate = self._rates[index]
        reach = int(seconds * rate / 2) + 1
        start, stop = middle - reach, middle + reach + 1

        joined = np.full((self._persons, stop - start, *own.shape[2:]), np.nan, np.float32)
        members = self._members[self._timelines[index]]
        for member in members[(self._starts[members] < stop) & (self._stops[members] > start)].tolist():
            clip = own if member == index else self._store.clip(member)[: self._persons]
            offset = self._starts[member]
            first, last = max(start, offset), min(stop, self._stops[member])
            joined[: len(clip), first - start : last - start] = clip[:, first - offset : last - offset]
        return Windows(joined, rate).cut(np.array([reach / rate]), seconds, self._frames)[0]
