"""The files that TensorBoard's and W&B's own libraries write. W&B is offline."""

import getpass
import json
import os
import socket
import struct
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.deploy.clinics import SECRET, lines_of
from tests.runs.toy import toy_arguments, write_recordings

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two rounds, and a third after resuming. The commands' paths and a warning hold `SECRET`."""
    home = tmp_path_factory.mktemp(SECRET)
    recordings, out = write_recordings(home / "recordings"), home / "run"
    with (recordings / "clips.csv").open("a") as manifest:
        manifest.write(f"\nabsent.npy,pose0,{SECRET},north,train")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
    environment |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    environment |= {f"WANDB_{kind}_DIR": str(home / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    for flags in (["--rounds=2", "--set=tracking=[tensorboard,wandb]"], ["--rounds=3", "--resume"]):
        command = [sys.executable, "-m", "fedgraph", *toy_arguments(recordings, out, "fedavg", *flags)]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        assert "Tracking with" not in done.stderr
    return out


def losses_of(run):
    return [(record["round"], record["test"]["loss"]) for record in lines_of(run / "metrics.jsonl")]


def wandb_records(file):
    """The library has no reader for this LevelDB log. Within its first block, no record is split."""
    from wandb.proto.wandb_internal_pb2 import Record

    header = struct.Struct("<IHB")
    assert file.stat().st_size < 2**15
    with file.open("rb") as stream:
        stream.seek(header.size)
        while content := stream.read(header.size):
            _checksum, length, _kind = header.unpack(content)
            yield Record.FromString(stream.read(length))


def test_tensorboard_reads_one_curve_across_the_resume(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(run / "tensorboard")).Reload()
    found = [(event.step, event.value) for event in events.Scalars("test/loss")]
    assert found == [(number, pytest.approx(loss)) for number, loss in losses_of(run)]
    assert not any(SECRET.encode() in file.read_bytes() for file in (run / "tensorboard").iterdir())


def test_wandb_gets_each_round_once_under_one_id(run):
    records = [
        record for file in sorted(run.glob("wandb/offline-*/*.wandb")) for record in wandb_records(file)
    ]
    rows = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    assert [(row["_step"], row["test/loss"]) for row in rows] == losses_of(run)
    assert len({record.run.run_id for record in records if record.HasField("run")}) == 1


def test_wandb_would_upload_no_path_id_or_name_of_this_machine(run):
    uploads = [*run.glob("wandb/offline-*/*.wandb"), *run.glob("wandb/offline-*/files/**/*")]
    content = b"".join(file.read_bytes() for file in uploads if file.is_file())
    assert b"train.rounds" in content
    private = (SECRET, str(ROOT), sys.prefix, socket.gethostname(), getpass.getuser())
    assert [text for text in private if len(text) > 3 and text.encode() in content] == []
