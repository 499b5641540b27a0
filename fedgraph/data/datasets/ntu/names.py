"""An NTU RGB+D clip's name, such as `S001C002P003R001A004`: setup, camera, performer, repetition, action."""

import re
from typing import NamedTuple, Self

from fedgraph.data.arrays import Floats
from fedgraph.data.store.records import ClipRecord

_PATTERN = re.compile(r"(S[0-9]{3})(C[0-9]{3})(P[0-9]{3})(R[0-9]{3})A([0-9]{3})")


class ClipName(NamedTuple):
    setup: str
    camera: str
    performer: str
    repetition: str
    label: int

    @classmethod
    def find(cls, text: object) -> Self | None:
        """The name anywhere in `text`, if there is one."""
        text = text.decode("latin1") if isinstance(text, bytes) else text
        match = _PATTERN.search(text.upper()) if isinstance(text, str) else None
        return cls(match[1], match[2], match[3], match[4], int(match[5]) - 1) if match else None

    def __str__(self) -> str:
        return f"{self.setup}{self.camera}{self.performer}{self.repetition}A{self.label + 1:03}"

    def record(self, coordinates: Floats, source: str) -> ClipRecord:
        # The three cameras film one performance, which a random split must keep on one side.
        performance = f"{self.setup}{self.performer}{self.repetition}A{self.label + 1:03}"
        tags = {"setup": self.setup, "camera": self.camera, "recording": performance}
        return ClipRecord(coordinates, self.label, source, self.performer, tags=tags)
