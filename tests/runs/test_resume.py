import os
import shutil
import signal
from functools import partial

import numpy as np
import pytest

from fedgraph.runs import request
from fedgraph.runs.saved_run import SavedRun
from tests.runs.sabotage import arrange
from tests.runs.toy import ROUNDS, Faulty, result_of, result_of_extended, summary_of, write_recordings


@pytest.fixture(scope="module")
def original(launch, tmp_path_factory):
    launch(out := tmp_path_factory.mktemp("original"))
    return out


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content)


def last_round(out, back=0):
    return out / "checkpoint" / f"round-{ROUNDS - back:06d}"


def test_a_killed_run_loses_one_round_and_goes_on_with_other_workers(launch, cli, tmp_path, unbroken):
    kill_in_round_3 = partial(arrange, "kill", 3, "draft/server")
    launch(tmp_path, "apfl", "--workers=2", before=kill_in_round_3, code=-signal.SIGKILL)
    assert not (tmp_path / "summary.json").exists()
    assert len(SavedRun(tmp_path).records) == 2

    assert cli("run", "--resume", "--out", tmp_path, "--workers=1").returncode == 0
    assert result_of(tmp_path) == unbroken()
    assert summary_of(tmp_path)["resumed_from_round"] == 2


def test_resuming_a_finished_run_changes_nothing(here, finished):
    before = snapshot(finished)
    done = here(finished, "apfl", "--resume")
    assert (done.returncode, snapshot(finished)) == (0, before)
    assert f"has finished its {ROUNDS} rounds" in done.stderr


def test_more_rounds_continue_a_finished_run(here, tmp_path, unbroken):
    same_schedule = f"--set=train.decay_end={ROUNDS}"
    assert here(tmp_path, "apfl", same_schedule, "--rounds=2").returncode == 0
    assert here(tmp_path, "apfl", "--resume").returncode == 0
    assert result_of_extended(tmp_path, first_end=2) == unbroken()


def test_rounds_past_the_end_of_the_schedule_are_pointed_out(here, finished):
    done = here(finished, "apfl", "--resume", f"--rounds={ROUNDS + 1}", "--set=train.schedule=cosine")
    assert f"schedule ends in round {ROUNDS}" in done.stderr
    assert summary_of(finished)["rounds"] == ROUNDS + 1


def test_resume_starts_a_run_that_has_not_begun_and_finds_it_again(cli, original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["run", "--config", original / "config.yaml", "--resume"]
    assert "no run to resume" in cli(*command, "--rounds=1").stderr
    assert "Resuming runs/apfl-folder after round 1" in cli(*command).stderr
    assert result_of_extended("runs/apfl-folder", first_end=1) == result_of(original)


@pytest.mark.parametrize(("cores", "asked", "workers"), [(2, None, 2), (100, None, 64), (2, 5, 5)])
def test_a_resumed_run_keeps_as_many_of_its_workers_as_fit(finished, monkeypatch, cores, asked, workers):
    config = finished / "config.yaml"
    config.write_text(config.read_text().replace("workers: 1", "workers: 64"))
    monkeypatch.setattr(request, "usable_cores", lambda: cores)
    assert request.resolve_request(None, None, finished, resume=True, workers=asked)[0].workers == workers


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("--seed=1", "seed: was 0, is now 1"),
        ("--threads=2", "threads: was 1, is now 2"),
        ("--rounds=2", f"train.rounds: was {ROUNDS}, is now 2"),
        ("--set=method.alpha=0.5", "method.alpha: was 0.01, is now 0.5"),
        ("--set=methods.apfl.alpha=0.5", "method.alpha: was 0.01, is now 0.5"),
        ("--method=fedavg", "method.name: was apfl, is now fedavg"),
    ],
)
def test_a_changed_config_is_refused_with_the_difference(here, finished, change, shown):
    before = snapshot(finished)
    done = here(finished, "apfl", "--resume", change)
    assert (done.returncode, snapshot(finished)) == (2, before)
    assert shown in done.stderr


def test_editing_the_stored_config_does_not_hide_a_change(cli, finished):
    config = finished / "config.yaml"
    config.write_text(config.read_text().replace("local_epochs: 1", "local_epochs: 2"))
    done = cli("run", "--resume", "--out", finished)
    assert done.returncode == 2
    assert "train.local_epochs: was 1, is now 2" in done.stderr


def test_data_may_move_but_not_change(here, finished, tmp_path):
    moved = write_recordings(tmp_path / "moved")
    resume = partial(here, finished, "apfl", "--resume", f"--data={moved}")
    assert resume().returncode == 0

    np.save(moved / "west0.npy", np.load(moved / "west0.npy") + 0.001)
    done = resume()
    assert done.returncode == 2
    assert "digest of the clips: was" in done.stderr

    manifest = moved / "clips.csv"
    manifest.write_text("\n".join(row for row in manifest.read_text().split() if "west0" not in row))
    assert "client 'west': was 6 training and 6 test clips, is now 5 training" in resume().stderr


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("server*", flip_a_bit),
        ("client*", flip_a_bit),
        ("metrics*", flip_a_bit),
        ("manifest*", flip_a_bit),
        ("model*", partial(os.truncate, length=50)),
        ("manifest*", partial(os.truncate, length=0)),
        ("scores*", os.remove),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(here, finished, unbroken, pattern, damage):
    damage(victim := min(last_round(finished).glob(pattern)))
    done = here(finished, "apfl", "--resume")
    assert f"{victim} is damaged, so round {ROUNDS} will be trained again" in done.stderr
    assert result_of(finished) == unbroken()
    assert summary_of(finished)["resumed_from_round"] == ROUNDS - 1
    assert list(finished.glob("checkpoint/damaged-*"))


def test_with_both_checkpoints_damaged_nothing_is_touched(here, finished):
    for back in (0, 1):
        flip_a_bit(last_round(finished, back) / "server.safetensors")
    before = snapshot(finished)
    done = here(finished, "apfl", "--resume")
    assert (done.returncode, snapshot(finished)) == (2, before)
    assert "Every checkpoint is damaged" in done.stderr


@pytest.mark.parametrize("name", ["summary.json", "metrics.jsonl"])
def test_results_are_rebuilt_from_the_checkpoint(here, finished, unbroken, name):
    os.truncate(finished / name, 30)
    done = here(finished, "apfl", "--resume")
    assert "Round" not in done.stderr.replace("Rounds", "")
    assert result_of(finished) == unbroken()


def test_two_checkpoints_are_kept_and_share_no_file(here, tmp_path):
    here(tmp_path, "apfl", "--rounds=8", "--set=federation.participation=0.25")
    assert sorted(path.name for path in tmp_path.glob("checkpoint/*")) == ["round-000007", "round-000008"]
    assert {path.stat().st_nlink for path in tmp_path.glob("checkpoint/*/*")} == {1}
    trained = {name for line in SavedRun(tmp_path).records for name in line["train"]}
    assert len(list(tmp_path.glob("checkpoint/round-000008/client-*"))) == len(trained) > 1


def test_two_processes_cannot_write_one_folder(start, here, tmp_path, monkeypatch, unbroken):
    expected = unbroken(Faulty)
    monkeypatch.setenv("TOY_FAULT", "hang")
    with start(tmp_path, Faulty) as first:
        monkeypatch.delenv("TOY_FAULT")
        first.wait_for("fault in pid")
        before = snapshot(tmp_path)
        second = here(tmp_path, Faulty, "--resume")
        assert (second.returncode, snapshot(tmp_path)) == (2, before)
        assert "Another process is writing" in second.stderr

    assert here(tmp_path, Faulty, "--resume").returncode == 0
    assert result_of(tmp_path) == expected


def test_a_run_that_began_on_auto_can_be_held_to_the_backend_that_it_got(here, tmp_path):
    here(tmp_path, "apfl", "--backend=auto")
    refused = here(tmp_path, "apfl", "--resume", "--backend=reference")
    assert (refused.returncode, "(--backend fused)" in refused.stderr) == (2, True)
    assert here(tmp_path, "apfl", "--resume", "--backend=fused").returncode == 0


def test_damage_in_the_older_checkpoint_is_not_handed_on(here, tmp_path):
    options = ("apfl", "--set=federation.participation=0.25")
    here(tmp_path, *options, "--rounds=6")
    for path in tmp_path.glob("checkpoint/round-000005/client-*"):
        flip_a_bit(path)
    done = here(tmp_path, *options, "--rounds=7", "--resume")
    assert "goes on from a later checkpoint" in done.stderr
    SavedRun(tmp_path).checkpoint.verify()
