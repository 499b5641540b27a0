import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from fedgraph import __version__
from fedgraph.data.datasets.download import DOWNLOADS
from tests.data.stores import zipped

ZIP = zipped({f"Simplified/{subject}_18_0_1_1_sit.txt": "1,2,3," * 25 for subject in (101, 102)})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.server.agent = self.headers["User-Agent"]
        self.send_response(429 if self.server.requests <= self.server.busy_for else self.server.status)
        self.send_header("Retry-After", "7")
        self.send_header("Content-Length", str(len(ZIP)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.requests, server.busy_for = 200, ZIP, 0, 0
        url, digest = (
            f"http://127.0.0.1:{server.server_port}/a.zip?download=1",
            hashlib.sha256(ZIP).hexdigest(),
        )
        monkeypatch.setitem(DOWNLOADS, "irds", replace(DOWNLOADS["irds"], url=url, sha256=digest))
        monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_it_is_fetched_once_and_found_without_data(cli, server):
    before = cli("data", "info", "--dataset", "irds")
    assert (before.returncode, server.requests) == (2, 0)
    assert "fedgraph data download irds" in before.stderr
    first, second = cli("data", "download", "irds"), cli("data", "download", "irds")
    assert (first.returncode, second.returncode, server.requests) == (0, 0, 1)
    assert "Downloading" in first.stderr
    assert "CC BY 4.0" in first.stderr
    assert json.loads(cli("data", "info", "--dataset", "irds", "--json").stdout)["clips"] == 2


def test_out_chooses_the_folder_and_overwrites_nothing(cli, server, tmp_path):
    target = tmp_path / "my data" / "SkeletonData.zip"
    result = cli("data", "download", "irds", "--out", target.parent)
    assert (result.stdout, target.read_bytes()) == (f"{target}\n", ZIP)
    assert f"--data '{target}'" in result.stderr
    target.write_bytes(b"mine")
    assert cli("data", "download", "irds", "--out", target.parent).returncode == 2
    assert target.read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [(200, ZIP[::-1], "checksum"), (404, ZIP, "HTTP 404"), (200, ZIP[:50], "Could not download")],
    ids=["changed", "gone", "cut off"],
)
def test_a_failure_is_explained_and_leaves_nothing(cli, server, tmp_path, status, body, message):
    server.status, server.body = status, body
    result = cli("data", "download", "irds", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert message in result.stderr
    assert not list((tmp_path / "out").glob("*"))


@pytest.mark.parametrize(("busy_for", "code", "waits"), [(2, 0, 2), (99, 1, 5)])
def test_a_busy_server_is_asked_again_as_late_as_it_says(cli, server, monkeypatch, busy_for, code, waits):
    slept = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=slept.append))
    server.busy_for = busy_for
    result = cli("data", "download", "irds")
    assert (result.returncode, slept, server.agent) == (code, [7] * waits, f"fedgraph/{__version__}")
    assert "The server is busy" in result.stderr
    assert ("HTTP 429" in result.stderr) == bool(code)


def test_a_gated_data_set_says_where_to_get_it(cli):
    result = cli("data", "download", "mmasd")
    assert result.returncode == 2
    assert "github.com/Li-Jicheng" in result.stderr
