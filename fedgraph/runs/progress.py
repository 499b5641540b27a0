"""The progress bar, and the line that is printed for each round."""

from fedgraph.config import RunConfig
from fedgraph.console import log, progress_bar
from fedgraph.federation.callbacks import Callback
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.coordinator import Outcome
from fedgraph.federation.record import Record

# The rest of a round's part of the bar is for scoring.
_TRAINING_SHARE = 0.95


class ProgressCallback(Callback):
    def __init__(self, config: RunConfig, real_sites: bool = False) -> None:
        self._rounds = config.train.rounds
        self._first_scored = min(config.federation.score_every, self._rounds)
        self._scores_may_stay = real_sites and (
            config.privacy.differential or config.privacy.secure_aggregation
        )
        self._progress = progress_bar()

    def on_start(self, checkpoint: Checkpoint | None) -> None:
        done = checkpoint.round_number if checkpoint else 0
        self._progress.start()
        self._bar = self._progress.add_task("Rounds", total=self._rounds, completed=done)

    def on_client_trained(self, share: float) -> None:
        self._progress.advance(self._bar, _TRAINING_SHARE * share)

    def on_round_end(self, outcome: Outcome, checkpoint: Checkpoint) -> None:
        log.info(_describe(outcome.record, self._rounds))
        if (
            outcome.scores == {}
            and checkpoint.round_number == self._first_scored
            and not self._scores_may_stay
        ):
            log.warning(
                "No client was scored. If the tested clients never train, this method needs some of "
                "their labelled clips: --set federation.support_fraction=0.2, or --split random."
            )
        self._progress.update(self._bar, completed=checkpoint.round_number)

    def on_finish(self, checkpoint: Checkpoint) -> None:
        self.close()

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()


def _describe(record: Record, rounds: int) -> str:
    parts = [f"Round {record['round']}/{rounds}"]
    if losses := [entry["loss"] for entry in record["train"].values() if "loss" in entry]:
        parts.append(f"training loss {sum(losses) / len(losses):.3f}")
    if record["test"] and record["test"]["clients"]:
        mean, weighted = (record["test"]["accuracy"][key] for key in ("mean", "weighted"))
        parts.append(f"accuracy {weighted:.1%}" if mean is None else f"mean accuracy {mean:.1%}")
    if record["absent"]:
        parts.append(f"{len(record['absent'])} absent")
    return ", ".join(parts)
