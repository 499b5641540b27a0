"""Hooks on the round loop, for whatever follows a run without changing its result."""

from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.coordinator import Outcome


class Callback:
    """Override the hooks that you need. Callbacks are called in the order given, at the coordinator."""

    def on_start(self, checkpoint: Checkpoint | None) -> None:
        """Before the first round to be run. `checkpoint` is the last committed round of a resumed run."""

    def on_client_trained(self, share: float) -> None:
        """After each accepted reply. `share` is that client's part of the round's training clips."""

    def on_round_end(self, outcome: Outcome, checkpoint: Checkpoint) -> None:
        """After a round is committed. A resumed run does not repeat the call for earlier rounds."""

    def on_finish(self, checkpoint: Checkpoint) -> None:
        """After the last round."""

    def close(self) -> None:
        """Release resources. It is called however the loop ends."""
