"""What a coordinator and a worker say to each other, and how long they wait.

Every message is a payload with a `type`:

    coordinator to worker    start, request ..., stop
    worker to coordinator    ready, then response and notice ...; or failed or stuck, at any time
"""

import traceback
from dataclasses import dataclass

from fedgraph.errors import InputError, RunError
from fedgraph.federation.payload import Payload

#: How long one side waits for the other to hang up, or for its own step to end, once the job is over.
GRACE_SECONDS = 5.0


@dataclass(frozen=True)
class Limits:
    """The seconds after which a process counts as hung.

    Attributes:
        step: To finish a batch, or to be ready once rank 0 is. This is the config key `worker_timeout`.
    """

    step: float

    @property
    def silence(self) -> float:
        """To give any sign of life. A thread gives two a second, however long a step takes."""
        return min(self.step, 30.0)

    @property
    def joining(self) -> float:
        """To start, import torch and connect."""
        return max(self.step, 120.0)


def error_to_payload(error: BaseException) -> Payload:
    """An expected error keeps its message and its exit code. A bug keeps its traceback."""
    expected = isinstance(error, InputError | RunError)
    text = str(error) if expected else "".join(traceback.format_exception(error)).rstrip()
    return {"text": text, "expected": expected, "bad_input": isinstance(error, InputError)}


def error_from_payload(error: Payload, prefix: str = "") -> InputError | RunError:
    return (InputError if error["bad_input"] else RunError)(prefix + error["text"])
