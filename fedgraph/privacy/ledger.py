"""A site's record of its noised answers, over all runs, and the budget that they may not exceed."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from fedgraph.errors import InputError, RunError
from fedgraph.files import flush_to_disk, write_text
from fedgraph.privacy.accounting import epsilon_of

# The accountant's root finder is exact to far less than this.
_TOLERANCE = 1e-6


class BudgetSpentError(RunError):
    """One more answer would exceed a budget."""


@dataclass(frozen=True)
class Budget:
    epsilon: float
    delta: float
    unit: str

    def spent_by(self, entries: list["Entry"]) -> float:
        return epsilon_of([entry.multiplier_for(self.unit) for entry in entries], self.delta)

    def allows(self, entries: list["Entry"]) -> bool:
        return self.spent_by(entries) <= self.epsilon + _TOLERANCE


@dataclass(frozen=True)
class Entry:
    """One noised answer.

    Attributes:
        release: Its id. A repeat of the answer has the same, and costs nothing.
        noise_multiplier: That of the whole noise.
        noise_shares: The number of sites whose noise makes the whole.
    """

    run: str
    round: int
    release: str
    unit: str
    noise_multiplier: float
    noise_shares: int = 1

    def multiplier_for(self, unit: str) -> float:
        if unit == self.unit:
            return self.noise_multiplier
        # One clip can reverse its subject's update, and the clips of one subject have no bound together.
        return self.noise_multiplier / 2 if unit == "clip" else 0.0


@dataclass(frozen=True)
class Ledger:
    """A file with a line for each entry. Only one process may use it at a time.

    Attributes:
        limit: The site's budget for all runs together.
    """

    path: Path
    limit: Budget | None

    def entries(self) -> list[Entry]:
        try:
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
            return [_entry(json.loads(line)) for line in lines if line.strip()]
        except (KeyError, OSError, TypeError, ValueError):
            raise InputError(
                f"{self.path} is damaged, so this site cannot tell how much of its privacy budget is left. "
                "Restore it from a backup."
            ) from None

    def charge(self, entry: Entry, of_run: Budget) -> None:
        """Put the entry on disk, unless it would exceed the site's limit or what its run has promised."""
        entries = self.entries()
        if any(each.release == entry.release for each in entries):
            return
        entries.append(entry)
        if self.limit and not self.limit.allows(entries):
            raise BudgetSpentError(f"This site's privacy budget of ε = {self.limit.epsilon:g} is spent.")
        if not of_run.allows([each for each in entries if each.run == entry.run]):
            raise BudgetSpentError(f"This run has used up its ε = {of_run.epsilon:g} at this site.")
        line = {"format_version": 1, "time": datetime.now(UTC).isoformat(timespec="seconds"), **asdict(entry)}
        self.path.parent.mkdir(exist_ok=True)
        earlier = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        write_text(self.path, "".join(f"{each}\n" for each in [*earlier, json.dumps(line)]))
        flush_to_disk(self.path.parent)


def _entry(line: dict) -> Entry:
    entry = Entry(**{key: line[key] for key in Entry.__dataclass_fields__})
    if not 0 < entry.noise_multiplier < float("inf"):
        raise ValueError("no noise multiplier")
    return entry
