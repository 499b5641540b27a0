"""`sent.jsonl`, the log of every answer that leaves a site."""

import math
from datetime import UTC, datetime
from typing import Any

from torch import Tensor

from fedgraph.deploy.protocol import encode_message
from fedgraph.deploy.provisioning.credentials import PrivateKey
from fedgraph.deploy.site.hash_chain import HashChain
from fedgraph.errors import RunError
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.payload import Payload, named_tensors
from fedgraph.version import __version__


def log_and_encode(chain: HashChain, key: PrivateKey, answer: Payload, about: Payload) -> bytes:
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
        chain.append(entry, key)
    except OSError as error:
        raise RunError(
            f"Cannot write {chain.path}: {error.strerror}. Nothing leaves this site without a record, so it "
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
