import json

import pytest
from matplotlib.image import imread

from fedgraph.bench import cases

CHEAP = "rank-one/n25-c80", "mix/n25-c256", "--clips", 1, "--seconds", 0, "--device", "cpu"


def test_prints_a_table_and_writes_json_and_a_plot(cli, tmp_path):
    result = cli("bench", *CHEAP, "--out", tmp_path)
    assert result.returncode == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    assert (report["format_version"], report["backend"], report["clips"]) == (1, "fused-cpu", 1)
    eager, ours, _, maps = report["measurements"]
    assert (ours["case"], ours["variant"]) == ("mix/n25-c256", "fedgraph")
    assert ours["speedup"] == eager["seconds"] / ours["seconds"]
    assert ours["share_of_peak"] == ours["gflops"] / report["peak_gflops"]
    assert ours["saved_bytes"] < eager["saved_bytes"] / 2
    assert maps["gflops"] is None
    assert f"{1000 * ours['seconds']:.1f}" in result.stdout
    assert imread(tmp_path / "bench.png").std() > 0


def test_growth_is_reported_as_json_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "GROWTH", 2)
    result = cli("bench", "growth/stgat", "--clips", 1, "--seconds", 0, "--out", tmp_path, "--json")
    report = json.loads(result.stdout)
    base, longer, larger = (row["seconds"] for row in report["measurements"] if row["variant"] == "fedgraph")
    expected = {"model": "stgat", "variant": "fedgraph", "frames": longer / base, "batch": larger / base}
    assert report["growth"][-1] == expected


def test_lists_without_timing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("bench", "--list", "freqmixformer/p*").stdout == "freqmixformer/paper\n"
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mixx"], "Did you mean 'mix'"),
        (["--device", "tpu"], "Unknown device"),
        (["--backend", "fast"], "Unknown backend"),
        (["--out", "bench.json"], "Cannot write to bench.json"),
        (["--out", "."], "holds an earlier benchmark"),
    ],
)
def test_wrong_input_stops_before_any_timing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bench.json").write_text("earlier")
    result = cli("bench", *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Timing" not in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
