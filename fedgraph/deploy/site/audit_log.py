"""`sent.jsonl`, the log of every answer that leaves a site."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from torch import Tensor

from fedgraph.deploy.protocol import encode_message
from fedgraph.errors import RunError
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.payload import Payload, named_tensors
from fedgraph.files import flush_to_disk
from fedgraph.version import __version__


def log_and_encode(log_file: Path, answer: Payload, about: Payload) -> bytes:
    """The bytes to send, which are returned only once their log entry is on disk.

    Args:
        about: The answered message's `kind`, and its `run` and `round` if it has them.
    """
    content = encode_message(answer)
    tensors = [
        {
            "name": "/".join(path),
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "shape": list(tensor.shape),
            "bytes": tensor.nbytes,
        }
        for path, tensor in named_tensors(answer)
    ]
    entry = {
        "format_version": 1,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        **about,
        "bytes": len(content),
        "sha256": sha256(content),
        "values": {"version": __version__} | _without_tensors(answer),
        "tensors": tensors,
    }
    try:
        with log_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry, ensure_ascii=False) + "\n")
        flush_to_disk(log_file)
    except OSError as error:
        raise RunError(
            f"Cannot write {log_file}: {error.strerror}. Nothing leaves this site without a record, so it "
            "stops. Remove the cause, and join again."
        ) from None
    return content


def _without_tensors(value: Any) -> Any:
    """All of a payload but its tensors. The confusion matrix is a metric, and so is written out."""
    if isinstance(value, dict):
        items = ((key, item.tolist() if key == "confusion" else item) for key, item in value.items())
        return {key: _without_tensors(item) for key, item in items if not isinstance(item, Tensor)}
    if isinstance(value, list | tuple):
        return [_without_tensors(item) for item in value if not isinstance(item, Tensor)]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
