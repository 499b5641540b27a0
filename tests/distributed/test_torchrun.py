"""Two torchrun nodes on loopback, each with a cache of its own."""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from uuid import uuid4

import psutil
import pytest

from tests.conftest import ROOT
from tests.runs.toy import Faulty, result_of, summary_of, toy_arguments, write_recordings

pytestmark = pytest.mark.slow


@pytest.fixture
def two_nodes(tmp_path):
    """Runs one command on each node to its end, and checks that none of their processes is left."""
    mark = {"TOY_JOB": uuid4().hex}

    def survivors():
        processes = psutil.process_iter(["environ"])
        return [each for each in processes if mark.items() <= (each.info["environ"] or {}).items()]

    def launch_node(rank, arguments, port, workers):
        command = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}"]
        command += [f"--nproc-per-node={workers}", "--master-addr=127.0.0.1", f"--master-port={port}"]
        command += ["--local-addr=127.0.0.1", "-m", "fedgraph", *arguments]
        environment = os.environ | mark | {"FEDGRAPH_CACHE": str(tmp_path / f"cache-{rank}")}
        with (tmp_path / f"node-{rank}.log").open("w") as log:
            return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log)

    def run(first, second=None, workers=1):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        nodes = [launch_node(rank, each, port, workers) for rank, each in enumerate((first, second or first))]
        codes = [node.wait(300) for node in nodes]
        assert not psutil.wait_procs(survivors(), timeout=5)[1]
        return codes, [(tmp_path / f"node-{rank}.log").read_text() for rank in (0, 1)]

    yield run
    for process in survivors():
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_two_nodes_give_the_result_of_one_process(two_nodes, recordings, unbroken, tmp_path):
    out, unused = tmp_path / "run", tmp_path / "unused"
    own_copy = write_recordings(tmp_path / "copy")
    first, second = toy_arguments(recordings, out, "cf-stgat"), toy_arguments(own_copy, unused, "cf-stgat")
    codes, logs = two_nodes(first, second, workers=2)

    assert codes == [0, 0], logs
    assert result_of(out) == unbroken("cf-stgat")
    assert summary_of(out)["workers"] == 4
    assert [log.count("Worst client") for log in logs] == [1, 0]
    assert not unused.exists()


@pytest.mark.parametrize(
    ("fault", "message"), [("SIGKILL", "died, or its connection broke"), ("SIGSTOP", "gave no sign of life")]
)
def test_a_lost_rank_is_named_and_one_process_finishes_the_run(
    two_nodes, recordings, here, unbroken, tmp_path, monkeypatch, fault, message
):
    out = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setenv("TOY_FAULT", fault)
        codes, logs = two_nodes(toy_arguments(recordings, out, Faulty, "--set=worker_timeout=15"))

    assert codes == [1, 1], logs
    pid = re.search(r"fault in pid (\d+)", logs[1])[1]
    assert re.search(rf"Worker 1 \(pid {pid} on \S+\) {message}", logs[0]), logs[0]
    assert here(out, Faulty, "--resume", "--workers=1").returncode == 0
    assert result_of(out) == unbroken(Faulty)


def test_a_node_with_other_options_is_refused_on_both_nodes(two_nodes, recordings, tmp_path):
    arguments = toy_arguments(recordings, tmp_path / "run")
    codes, logs = two_nodes(arguments, [*arguments, "--seed=1"])
    assert codes == [1, 1]
    assert all("seed: 0 on rank 0, but 1 there" in log for log in logs), logs
    assert not (tmp_path / "run").exists()


def test_the_other_node_does_not_wait_for_a_rank_0_that_refuses_to_start(two_nodes, recordings, tmp_path):
    (tmp_path / "taken").write_text("a file")
    codes, logs = two_nodes(toy_arguments(recordings, tmp_path / "taken"))
    assert codes == [1, 1]
    assert "taken is a file" in logs[0]
    assert "See the output of rank 0" in logs[1]
