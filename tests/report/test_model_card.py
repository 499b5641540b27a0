"""`model-card.md`, read as a Markdown viewer reads it."""

from itertools import pairwise

import pytest
import torch
from markdown_it import MarkdownIt

from fedgraph.deploy.site.join import finish_site
from fedgraph.report.wording import percent
from tests.deploy.clinics import CLASSES, CLINICS, SECRET, Federation, simulate, write_recordings
from tests.releases.stored import RELEASES, unpack
from tests.report.clinic import LABELS, SITES, clinic_run

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("clinics"))


def card_of(run):
    return (run / "model-card.md").read_text(encoding="utf-8")


def rows_of(card):
    """The text in each row of each table."""
    rows = []
    for before, token in pairwise(PARSER.parse(card)):
        if token.type == "tr_open":
            rows.append([])
        elif before.type in ("th_open", "td_open"):
            rows[-1].append("".join(child.content for child in token.children if child.type == "text"))
    return rows


def test_a_simulations_card_has_its_counts_results_and_versions(recordings, tmp_path):
    result = simulate(recordings, tmp_path, "fedavg", rounds=1)
    card, north, clap = card_of(tmp_path), result.summary["clients"][0], result.summary["by_class"][0]
    for row in (
        ["north", "6", "6", "2", "2"],
        ["north", *(percent(north[key]) for key in ("accuracy", "balanced_accuracy", "macro_f1"))],
        ["clap", str(clap["clips"]), *(percent(clap[key]) for key in ("precision", "recall", "f1"))],
        ["Joint layout", "coco17, with 17 joints"],
        ["Model digest", result.summary["model_digest"]],
        ["PyTorch", torch.__version__],
    ):
        assert row in rows_of(card)
    assert "no privacy guarantee" in card
    assert SECRET not in card


def test_names_stay_text_and_subjects_stay_unnamed(tmp_path):
    options = {"rounds": 1, "model": "linear", "backend": "reference", "settings": {"report": False}}
    card = card_of(clinic_run(tmp_path, "fedavg", **options).path)
    assert {row[0] for row in rows_of(card)} >= {*SITES, *LABELS}
    assert not any(tag in PARSER.render(card) for tag in ("<script", "<img"))
    by_subject = card_of(clinic_run(tmp_path, "fedprox", clients_by="subject", **options).path)
    assert "Subject A" in by_subject
    assert "patient" not in card + by_subject


def test_what_the_user_wrote_outlasts_more_rounds(recordings, tmp_path):
    simulate(recordings, tmp_path, "fedavg", rounds=1)
    path, own = tmp_path / "model-card.md", "Für die Station 3.\r\n## Notes\r\n".encode("cp1252")
    path.write_bytes(path.read_bytes() + own)
    digest = simulate(recordings, tmp_path, "fedavg", rounds=2, resume=True).summary["model_digest"]
    assert path.read_bytes().endswith(own)
    assert digest.encode() in path.read_bytes()

    path.write_text("All my own.")
    simulate(recordings, tmp_path, "fedavg", rounds=3, resume=True)
    assert (tmp_path / "model-card-1.md").read_text() == "All my own."
    assert "3 rounds" in card_of(tmp_path)


@pytest.mark.parametrize(
    ("settings", "rows_of_north", "has_results"),
    [({}, 2, True), ({"privacy.secure_aggregation": True}, 1, True), ({"privacy.epsilon": 8}, 0, False)],
)
@pytest.mark.slow
def test_a_coordinators_card_has_only_what_the_sites_sent(
    recordings, tmp_path, settings, rows_of_north, has_results
):
    federation = Federation(tmp_path, recordings)
    federation.classes = CLASSES
    summary = federation.serve("fedavg", settings, rounds=1, model="linear").summary
    card = card_of(federation.out)
    assert [row[0] for row in rows_of(card)].count("north") == rows_of_north
    assert any("%" in cell for row in rows_of(card) for cell in row) == has_results
    assert all(text in card for text in (*CLINICS, *CLASSES, *summary["privacy_statement"]))
    assert "are exact" not in card

    own = card_of(finish_site(federation.sites["north"]).path)
    assert ["north", "6", "6", "2", "2"] in rows_of(own)
    assert ("are exact" in own) == ("privacy.epsilon" in settings)
    assert "ward9" not in own
    assert SECRET not in card + own


@pytest.mark.slow
def test_report_gives_a_run_of_the_first_release_its_card(cli, tmp_path):
    run = unpack(RELEASES[0] / "federation.tar.xz", tmp_path) / "federation" / "coordinator" / "runs" / "apfl"
    assert cli("report", run).returncode == 0
    rows = rows_of(card_of(run))
    assert ["north", "4", "2"] in rows
    assert rows[-1] == ["fedgraph", "0.1.0"]
    assert "coordinator's card" in card_of(run)
