"""Programs written against an earlier release, and the files that it stored, still work."""

import json

import pytest

import fedgraph
from tests.releases.stored import (
    PROBE,
    RELEASES,
    ROUNDS,
    command,
    compare,
    probabilities,
    unpack,
    write_everything,
)
from tests.releases.surface import surface, tool_surface

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@pytest.fixture
def stored(release, tmp_path):
    return unpack(release / "stored.tar.xz", tmp_path)


@pytest.fixture(scope="module")
def todays_surface(tmp_path_factory):
    folder = tmp_path_factory.mktemp("today")
    write_everything(folder)
    return surface(folder)


def recorded_runs(stored):
    expected = json.loads((stored / "probabilities.json").read_text())
    assert expected
    return {stored / "runs" / name: by_client for name, by_client in expected.items()}


def test_this_version_is_recorded():
    assert fedgraph.__version__ in [release.name for release in RELEASES]


@each_release
def test_a_record_is_small(release):
    assert sum(path.stat().st_size for path in release.iterdir()) < 1e7


@pytest.mark.slow
@each_release
def test_no_name_argument_flag_or_key_is_gone(release, todays_surface):
    assert sorted(set((release / "surface.txt").read_text().splitlines()) - todays_surface) == []


@pytest.mark.slow
def test_no_key_of_bench_or_doctor_is_gone(tmp_path):
    recorded = {line for release in RELEASES for line in (release / "tools.txt").read_text().splitlines()}
    assert sorted(recorded - tool_surface(tmp_path)) == []


@each_release
def test_every_clients_model_predicts_as_it_did(stored):
    for run, expected in recorded_runs(stored).items():
        found = probabilities(run, stored / PROBE)
        assert found == {name: pytest.approx(each, abs=1e-4) for name, each in expected.items()}, run.name


@pytest.mark.slow
@each_release
def test_every_run_resumes_and_keeps_its_history(stored):
    for run in recorded_runs(stored):
        history = (run / "metrics.jsonl").read_text()
        summary = fedgraph.run(out=run, resume=True, rounds=ROUNDS + 1, data=stored / "clips").summary
        assert (summary["resumed_from_round"], summary["rounds"]) == (ROUNDS, ROUNDS + 1), run.name
        assert (run / "metrics.jsonl").read_text().startswith(history), run.name


@each_release
def test_a_stored_config_starts_a_new_run(stored):
    config = stored / "runs" / "apfl-stgat" / "config.yaml"
    summary = fedgraph.run(config=config, data=stored / "clips", out=stored / "again").summary
    assert (summary["method"], summary["rounds"]) == ("apfl", ROUNDS)


@each_release
def test_a_stored_run_gets_its_report(stored):
    run = stored / "runs" / "cf-stgat-stgat"
    command("report", run)
    page = (run / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("north", "macro-F1 is", "AUC is"))


@each_release
def test_a_stored_comparison_is_taken_up_without_training(stored, release):
    summaries = {path: path.read_bytes() for path in (stored / "comparison").rglob("summary.json")}
    assert summaries
    compare(stored, release.name)
    assert {path: path.read_bytes() for path in summaries} == summaries
