import os
import re
import signal
import subprocess
import sys
from collections import Counter, defaultdict

import pytest
import torch

from fedgraph.methods.registry import METHODS
from fedgraph.runs.saved_run import SavedRun
from fedgraph.training.device import worker_device
from tests.runs.quick import QUICK_FLAGS, quick_run
from tests.runs.toy import SITES, Faulty, Witness, result_of, summary_of

slow = pytest.mark.slow
SHORT_TIMEOUT = "--set=worker_timeout=4"


@pytest.mark.parametrize("method", METHODS)
def test_workers_change_neither_the_digest_nor_the_metrics(launch, here, tmp_path, method):
    here(tmp_path / "one", method)
    launch(tmp_path / "two", method, "--workers=2")
    assert result_of(tmp_path / "two") == result_of(tmp_path / "one")
    assert summary_of(tmp_path / "two")["workers"] == 2


def test_more_workers_than_clients(launch, unbroken, tmp_path):
    done = launch(tmp_path, "apfl", f"--workers={len(SITES) + 2}")
    assert "2 of the 7 workers have no client" in done.stdout
    assert result_of(tmp_path) == unbroken()


def test_a_worker_keeps_its_clients_and_holds_its_share_of_the_clips(launch, tmp_path):
    launch(tmp_path, Witness, "--workers=2")
    owners = defaultdict(set)
    for record in SavedRun(tmp_path).records:
        for client, entry in record["train"].items():
            owners[client].add(entry["pid"])
    clips = Counter()
    for client, (owner,) in owners.items():
        clips[owner] += SITES[client]
    assert sorted(clips.values()) == [15, 18]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("SIGKILL", "died of signal 9"),
        ("raise", "failed: Traceback"),
        pytest.param("hang", "finished no batch of client 'north' in 4 s", marks=slow),
        pytest.param("SIGSTOP", "gave no sign of life for 4 s", marks=slow),
    ],
)
def test_a_failing_worker_is_named_and_ends_the_job(launch, unbroken, tmp_path, monkeypatch, fault, message):
    with monkeypatch.context() as patch:
        patch.setenv("TOY_FAULT", fault)
        output = launch(tmp_path, Faulty, "--workers=2", *[SHORT_TIMEOUT] * ("4 s" in message), code=1).stdout
    pid = re.search(r"fault in pid (\d+)", output)[1]
    assert re.search(rf"Worker 1 \(pid {pid} on \S+\) {message}", output), output

    launch(tmp_path, Faulty, "--resume", "--workers=1")
    assert result_of(tmp_path) == unbroken(Faulty)


@slow
def test_a_worker_that_hangs_before_it_is_ready_is_named(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "hang while loading")
    output = launch(tmp_path, "apfl", "--workers=2", SHORT_TIMEOUT, code=1).stdout
    assert re.search(r"Worker 0 \(pid \d+ on \S+\) was still loading its data or kernels 4 s after", output)


@slow
def test_a_client_may_take_longer_than_the_limit_while_its_batches_keep_coming(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "dawdle")
    everyone = "--set=federation.participation=1"
    assert (
        "fault in pid"
        in launch(tmp_path, Faulty, "--workers=2", "--rounds=2", everyone, SHORT_TIMEOUT).stdout
    )


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_even_a_busy_worker_does_not_outlive_its_coordinator(start, tmp_path, monkeypatch, ending):
    monkeypatch.setenv("TOY_FAULT", "hang")
    with start(tmp_path, Faulty, "--workers=2") as run:
        run.wait_for("fault in pid")
        os.kill(run.pid, ending)
        assert run.finish().returncode == (1 if ending == signal.SIGINT else -ending)


def test_an_error_about_a_client_reads_the_same_with_workers(launch, tmp_path):
    diverging = ["fedavg", "--set=train.lr=1e38", "--set=federation.participation=0.25"]
    alone, sharded = (launch(tmp_path / n, *diverging, f"--workers={n}", code=1).stdout for n in "12")
    assert "Error: The loss of client" in alone
    assert sharded.partition("Error:")[2] == alone.partition("Error:")[2]


def test_workers_take_the_gpus_in_turn_unless_one_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [worker_device("auto", number).index for number in range(5)] == [0, 1, 0, 1, 0]
    assert [worker_device("cuda:1", number).index for number in range(2)] == [1, 1]
    assert worker_device("cpu", 3).type == "cpu"


@slow
def test_a_cold_start_builds_the_kernel_and_the_store_once(tmp_path):
    """The installed command, with real interpreters as workers, and the default model on two threads."""
    cache, out = tmp_path / "empty cache", tmp_path / "cold"
    command = [sys.executable, "-m", "fedgraph", "run", "--method=apfl", "--dataset=demo", "--rounds=1"]
    command += [*QUICK_FLAGS, "--backend=fused", "--device=cpu", "--workers=3", "--threads=2", f"--out={out}"]
    environment = os.environ | {"FEDGRAPH_CACHE": str(cache)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert len(list(cache.glob("kernels/*/*.so"))) == len(list(cache.glob("stores/*/index.json"))) == 1
    assert result_of(out) == result_of(quick_run(tmp_path / "warm", "apfl", threads=2, device="cpu").path)
