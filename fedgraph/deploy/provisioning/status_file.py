"""`status.json`, in which a running `serve` or `join` notes what `federation status` shows."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from fedgraph.files import write_text


class StatusFile:
    """Nothing depends on its content, so a file that cannot be read or written is passed over."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self.values: dict[str, Any] = {"format_version": 1}
        with suppress(OSError, ValueError, TypeError):
            self.values |= json.loads(path.read_bytes())

    def update(self, **values: Any) -> None:
        with self._lock, suppress(OSError):
            if self.values | values != self.values:
                self.values = self.values | values
                write_text(self._path, json.dumps(self.values))
