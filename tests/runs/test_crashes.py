"""Whenever and however a run is stopped, `--resume` ends it as if it had not been."""

import os
import signal
import time
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from fedgraph.methods.registry import METHODS
from tests.runs.sabotage import ACCIDENTS, STRUCK, arrange
from tests.runs.toy import ROUNDS, result_of, summary_of

pytestmark = pytest.mark.slow

EXIT_CODES = {"kill": -signal.SIGKILL, "ctrl-c": 1, "death in mid-write": -signal.SIGXFSZ, "full disk": 1}


def rounds_announced(output):
    return output.count(f"/{ROUNDS}, training loss")


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_an_accident_at_each_change_to_the_disk(launch, here, unbroken, tmp_path, accident):
    expected, resumed_from = unbroken(), set()
    for moment in count(1):
        out = tmp_path / str(moment)
        stopped = launch(out, before=partial(arrange, accident, moment), code=None)
        if STRUCK not in stopped.stdout:
            break
        assert stopped.returncode == EXIT_CODES[accident], stopped.stdout
        assert "Traceback" not in stopped.stdout
        assert stopped.returncode < 0 or "--resume" in stopped.stdout

        resumed = here(out, "apfl", "--resume")
        assert resumed.returncode == 0, resumed.stderr
        assert "damaged" not in resumed.stderr
        assert result_of(out) == expected
        assert rounds_announced(stopped.stdout + resumed.stderr) <= ROUNDS
        assert not list(out.glob(".*.partial"))
        assert len(list(out.glob("checkpoint/*"))) == 2
        resumed_from.add(summary_of(out)["resumed_from_round"])
    assert resumed_from == {None, *range(ROUNDS + 1)}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_survives_each_accident_in_turn_with_changing_workers(
    launch, unbroken, tmp_path, method
):
    # Each attempt commits one round, and fails in the next. The last fails as it writes the summary.
    places = [(2, "draft/server"), (2, "draft/manifest"), (2, "draft/metrics"), (1, "summary.json.")]
    for accident, place, workers in zip(ACCIDENTS, places, (2, 3, 1, 2), strict=True):
        before = partial(arrange, accident, *place)
        launch(tmp_path, method, "--resume", f"--workers={workers}", before=before, code=EXIT_CODES[accident])
    launch(tmp_path, method, "--resume", "--workers=1")
    assert result_of(tmp_path) == unbroken(method)


def test_kills_by_the_clock(start, launch, tmp_path):
    """They also land in training, in messages and in flushes, which no file marks."""
    rounds, kills = "--rounds=40", 0
    launch(tmp_path / "unbroken", "scaffold", rounds)
    for attempt in count():
        with start(tmp_path / "run", "scaffold", rounds, "--resume", f"--workers={1 + attempt % 3}") as run:
            run.wait_for("run folder")
            time.sleep(0.013 * attempt)
            if (tmp_path / "run" / "summary.json").exists():
                break
            with suppress(ProcessLookupError):  # it has only just finished
                os.kill(run.pid, signal.SIGKILL)
            kills += run.finish().returncode == -signal.SIGKILL
    assert kills > 3
    assert result_of(tmp_path / "run") == result_of(tmp_path / "unbroken")
