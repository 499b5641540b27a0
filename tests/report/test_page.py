import shutil
from xml.etree import ElementTree

import pytest

from fedgraph.federation.coordinator import Coordinator
from tests.report.clinic import LABELS, SITES, SUBJECTS, clinic_run

ALWAYS = {"accuracy-and-loss", "client-accuracy", "confusion", "client-confusion", "subjects", "attention"}
ALWAYS |= {"skeleton", "traffic"}


def figures(run):
    """The texts in each figure. Parsing also shows that the file is well formed."""
    return {
        path.stem: set(ElementTree.parse(path).getroot().itertext()) for path in run.glob("figures/*.svg")
    }


def everything_shown(run):
    return (run / "report.html").read_text() + str(figures(run))


@pytest.fixture(scope="module")
def by_site(tmp_path_factory):
    return clinic_run(
        tmp_path_factory.mktemp("clinic"), "apfl", settings={"train.label_smoothing": 0.2, "train.mixup": 0.4}
    )


def test_every_run_has_a_page_that_opens_with_its_result(by_site):
    page = (by_site.path / "report.html").read_text()
    opening = page[: page.index("<h2>")]
    assert f"labels {by_site.summary['accuracy']['weighted']:.1%} of 8 held-out clips" in opening
    assert "2 subjects, none of whom is in the training clips" in opening
    assert "not synthetic" in opening
    assert f"macro-F1 is {by_site.summary['macro_f1']:.1%}" in opening
    others = by_site.summary["accuracy_without_duplicates"]
    assert f"exact copy of 2 held-out clips. Accuracy on the others is {others:.1%}" in opening
    assert "Duplicates: 1 warning" in opening
    assert "includes label smoothing of 0.2 and mixup" in page
    assert figures(by_site.path).keys() == ALWAYS | {"alpha"}


def test_names_stay_text(by_site):
    page, texts = (by_site.path / "report.html").read_text(), figures(by_site.path)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "<th>&lt;img src=x" in page
    assert SITES[1] in texts["client-accuracy"]
    assert f"{LABELS[1]} 0" in texts["confusion"]


def test_ids_and_motion_appear_only_on_request(by_site, cli, tmp_path):
    run = shutil.copytree(by_site.path, tmp_path / "run")
    assert cli("report", run, "--real-names", "--sample").returncode == 0
    assert any(subject in figures(run)["subjects"] for subject in SUBJECTS)
    assert "sample" in figures(run)
    assert ".npy repeats patient-" in (run / "report.html").read_text()

    assert cli("report", run).returncode == 0
    assert "patient" not in everything_shown(run)
    assert "sample" not in figures(run)


def test_clients_that_are_subjects_get_pseudonyms_in_the_cluster_figures_too(tmp_path):
    settings = {"method.interval": 1, "method.clusters": 2}
    run = clinic_run(tmp_path, "cf-stgat", clients_by="subject", settings=settings).path
    assert {"clusters", "cluster-stability"} <= figures(run).keys()
    assert any(text.startswith("Subject ") for text in figures(run)["clusters"])
    assert "patient" not in everything_shown(run)


def test_membership_is_drawn_when_every_client_has_a_cluster_in_every_round(tmp_path):
    run = clinic_run(tmp_path, "ifca", settings={"method.clusters": 2}).path
    assert SITES[1] in figures(run)["clusters"]


def test_a_run_that_is_still_going_has_a_report(cli, tmp_path, monkeypatch):
    run_round, run, pages = Coordinator.run_round, tmp_path / "fedavg", {}

    def report_first(self, number, *arguments):
        if number != 3:
            done = cli("report", run)
            pages[number] = done.stderr if done.returncode else (run / "report.html").read_text()
        return run_round(self, number, *arguments)

    monkeypatch.setattr(Coordinator, "run_round", report_first)
    clinic_run(tmp_path, "fedavg", rounds=4, settings={"report": False, "federation.score_every": 2})
    assert "has not finished a round" in pages[1]
    assert "has reached round 1 of 4" in pages[2]
    assert "has scored no client" in pages[2]
    assert "has reached round 3 of 4" in pages[4]
    assert "After 2 rounds" in pages[4]


def test_a_folder_that_is_no_run_is_refused(cli, tmp_path):
    done = cli("report", tmp_path)
    assert (done.returncode, "is not a run folder" in done.stderr) == (2, True)
