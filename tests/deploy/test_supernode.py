import math
from multiprocessing import Pipe
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.flower

DELIVERED_AT = 30


def relay_last_answer(monkeypatch, tmp_path, node_stops_at=math.inf):
    """Relay a site's last answer on a simulated clock. Return when the relay ended, and its warnings."""
    from fedgraph.deploy.flower import supernode

    clock, warnings = SimpleNamespace(now=0), []
    site, node = SimpleNamespace(outcome=None), SimpleNamespace(exit_code=None)
    log = {0: "SuperNode ID: 1", DELIVERED_AT: "Sent successfully"}
    node.new_lines = lambda: log.pop(clock.now, "")
    flower_end, site_end = Pipe()
    flower_end.send_bytes(b"finish")

    def answer(message):
        site.outcome = "finished"
        return b"done"

    def sleep(seconds):
        clock.now += 1
        if clock.now >= node_stops_at:
            node.exit_code = 1

    def accept(listener, seconds):
        assert site.outcome is None, "a site with an outcome takes no more messages"
        return site_end

    site.answer = answer
    monkeypatch.setattr(supernode.relay_socket, "accept", accept)
    monkeypatch.setattr(supernode, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setattr(supernode.log, "warning", warnings.append)
    with flower_end:
        assert supernode._relay(None, node, site, tmp_path / "accepted")
        assert flower_end.recv_bytes() == b"done"
    return clock.now, warnings


def test_a_site_stays_connected_for_its_last_answer_to_be_pulled(monkeypatch, tmp_path):
    ended_at, _ = relay_last_answer(monkeypatch, tmp_path)
    assert DELIVERED_AT + 3 <= ended_at <= DELIVERED_AT + 10


def test_a_finished_site_does_not_warn_when_the_coordinator_stops(monkeypatch, tmp_path):
    assert relay_last_answer(monkeypatch, tmp_path, node_stops_at=DELIVERED_AT + 1) == (DELIVERED_AT + 1, [])
