"""`federation verify-log`, on logs that were changed in each way."""

import json

import pytest

from fedgraph.deploy.provisioning.credentials import read_private_key
from fedgraph.deploy.provisioning.initialise import create_federation, make_key
from fedgraph.deploy.site.hash_chain import HashChain

OLD = b'{"kind": "enrol"}\n{"kind": "train"}\n'


class Log:
    def __init__(self, folder, cli):
        (self.site,) = create_federation(folder, ["north"], "127.0.0.1:8443")[1]
        self.chain, self._cli = HashChain(self.site.sent_log), cli

    def add(self, count=1):
        for number in range(count):
            self.chain.append(
                {"round": number, "name": "Zürich\u2028"}, read_private_key(self.site.private_key)
            )

    def change(self, edit):
        path = self.site.sent_log
        path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))

    def verify(self, *options):
        done = self._cli("federation", "verify-log", self.site.path, "--json", *options)
        verdict = json.loads(done.stdout)
        assert done.returncode == bool(verdict["faults"])
        return verdict


@pytest.fixture
def log(tmp_path, cli):
    return Log(tmp_path, cli)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda lines: [lines[0], lines[1].replace(b": 1,", b": 7,"), *lines[2:]], "line 2 was edited"),
        (lambda lines: [*lines[:3], lines[3].replace(b": 3,", b": 7,")], "not the signed one"),
        (lambda lines: lines[1:], "removed before line 1"),
        (lambda lines: lines[:1] + lines[2:], "Line 2 does not follow"),
        (lambda lines: lines[:2], "not the signed one"),
        (lambda lines: [], "not the signed one"),
        (lambda lines: [lines[0], lines[2], lines[1], lines[3]], "Line 2 does not follow"),
        (lambda lines: [*lines[:2], b"{}\n", *lines[2:]], "Line 3 is damaged"),
        (lambda lines: [b"{}\n", *lines], "lines 1 to 1"),
    ],
)
def test_a_change_is_found_and_later_answers_do_not_hide_it(log, edit, fault):
    log.add(4)
    assert log.verify()["faults"] == []
    log.change(edit)
    assert fault in log.verify()["faults"][0]
    log.add(2)
    assert log.verify()["faults"]


def test_a_head_that_is_removed_or_rewritten_is_found(log):
    log.add(3)
    head = json.loads(log.chain.head_file.read_text())
    log.change(lambda lines: lines[:2])
    first, second = log.site.sent_log.read_bytes().splitlines(keepends=True)
    log.chain.head_file.write_text(json.dumps(head | {"line": second.decode(), "offset": len(first)}))
    assert "not signed" in log.verify()["faults"][0]
    log.chain.head_file.unlink()
    assert "missing" in log.verify()["faults"][0]
    log.add()
    assert "Line 3 does not follow" in log.verify()["faults"][0]


def test_a_noted_head_shows_a_log_that_was_put_back_whole(log):
    log.add(2)
    earlier = {path: path.read_bytes() for path in (log.site.sent_log, log.chain.head_file)}
    log.add()
    noted = log.verify()["head"]
    log.add()
    assert log.verify("--head", noted)["faults"] == []
    for path, content in earlier.items():
        path.write_bytes(content)
    assert "No line has the hash" in log.verify("--head", noted)["faults"][0]


@pytest.mark.parametrize("written", [0, 10])
def test_an_append_that_was_cut_off_is_finished(log, written):
    log.add(2)
    log.change(lambda lines: [lines[0], lines[1][:written]])
    log.add()
    assert (log.verify()["lines"], log.verify()["faults"]) == (3, [])


@pytest.mark.parametrize("old", [OLD, OLD[:-3]])
def test_an_old_log_opens_and_is_covered_from_the_next_answer(log, old):
    log.site.sent_log.write_bytes(old)
    assert log.verify() == {"lines": 2, "chained": 0, "head": None, "faults": []}
    log.add()
    assert (log.verify()["chained"], log.verify()["faults"]) == (1, [])
    log.change(lambda lines: [lines[0].replace(b"enrol", b"score"), *lines[1:]])
    assert "lines 1 to 2" in log.verify()["faults"][0]


def test_a_new_key_takes_the_chain_over(log, tmp_path):
    log.add(2)
    (old := tmp_path / "old.pub").write_bytes(log.site.public_key.read_bytes())
    log.site.private_key.unlink()
    make_key(log.site)
    log.add()
    assert log.verify()["faults"] == []
    assert log.verify("--key", old)["faults"]
