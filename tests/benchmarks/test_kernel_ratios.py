import json
import sys

from benchmarks import kernel_ratios
from fedgraph.bench.cases import select


def test_the_default_cases_exist():
    assert len(select(kernel_ratios.CASES)) == 7


def test_the_printed_ratios_are_those_of_the_saved_report(monkeypatch, capsys, tmp_path):
    arguments = "rank-one/n25-c80", "--clips", "1", "--seconds", "0", "--out", str(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script", *arguments])
    kernel_ratios.main()
    baseline, ours = json.loads((tmp_path / "bench.json").read_text())["measurements"]
    memory = ours["saved_bytes"] / baseline["saved_bytes"]
    assert capsys.readouterr().out.split()[-2:] == [f"{ours['speedup']:.2f}×", f"{memory:.0%}"]
