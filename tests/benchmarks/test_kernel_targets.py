import sys

import pytest

from benchmarks import kernel_targets
from benchmarks.kernel_targets import Target, speedup
from fedgraph.bench.cases import select


def test_every_target_names_one_case():
    assert all([c.name for c in select([t.case])] == [t.case] for t in kernel_targets.TARGETS)


@pytest.mark.parametrize(("least", "verdict", "failed"), [(0, "met", False), (1e9, "MISSED", True)])
def test_a_miss_is_printed_and_is_a_failure(monkeypatch, capsys, tmp_path, least, verdict, failed):
    monkeypatch.setattr(kernel_targets, "TARGETS", [Target("rank-one/n25-c80", "speed-up", speedup, least)])
    monkeypatch.setattr(sys, "argv", ["script", "--clips", "1", "--seconds", "0", "--out", str(tmp_path)])
    with pytest.raises(SystemExit) as stopped:
        kernel_targets.main()
    assert (capsys.readouterr().out.split()[-1], stopped.value.code) == (verdict, failed)
