import csv
import io

import pytest

from fedgraph.comparison.formats import classes_csv, latex, markdown, results_csv
from fedgraph.comparison.results import compile_results
from fedgraph.comparison.tables import TextTable, text_tables
from fedgraph.comparison.trials import Trial
from tests.comparison.trials import CLASSES, trial_of

AWKWARD = r"=1+1 | <b>&_\input{x}%"


def trial(*correct):
    return trial_of(correct, ["s1", "s1", "s2", "s3"], clients=[AWKWARD] * 3 + ["b"])


@pytest.fixture(scope="module")
def results():
    unscored = Trial(CLASSES, None, {}, 1.0, 0.0)
    return compile_results(
        {
            "fedavg": [trial(1, 1, 0, 1), trial(1, 0, 0, 1)],
            "@mine": [trial(1, 1, 1, 1), trial(1, 1, 1, 0)],
            "local": [unscored, unscored],
        },
        target=0.5,
    )


def test_the_figures_of_a_row(results):
    by_client, overall, further, differences = text_tables(results, 0.5)
    assert by_client.rows[0] == ["fedavg", "50.0", "100.0", "75.0 ± 11.8"]
    assert overall.rows[0] == ["fedavg", "62.5 ± 17.7", "50.0 ± 23.6", "0.0 ± 0.0", "2", "3.0"]
    assert overall.rows[2][1:4] == ["-", "-", "-"]
    assert [differences.rows[0][at] for at in (0, 1, 2, 4)] == [
        "@mine",
        "fedavg",
        "+25.0",
        "too few seeds to tell",
    ]
    assert further.rows[2] == ["local", "-", "-", "-", "-"]
    assert differences.rows[1][4] == "not scored on the same clips"


def test_names_stay_text_in_markdown_and_latex(results):
    tables = text_tables(results, 0.5)
    assert r" =1+1 \| \<b\>\&\_\\input{x}% |" in markdown(tables, [])
    assert r"\textbar{} \ensuremath{<}b\ensuremath{>}\&\_\textbackslash{}input\{x\}\% &" in latex(tables, [])


def test_a_name_is_not_read_as_a_number_or_as_an_option_of_the_row_before():
    table = TextTable("T", ["Client", "Mean"], [["007", "1.0 ± 2.0"], ["[a]*", "5.0"]])
    assert "| 007 " in markdown([table], [])
    assert all(part in latex([table], []) for part in ("007", r"1.0 $\pm$ 2.0", "{[}a{]}{*}"))


def test_a_long_latex_table_continues_on_further_pages():
    text = latex([TextTable("By client", ["Client"], [[f"site{at}"] for at in range(106)])], [])
    assert (text.count(r"\begin{table}"), text.count("continued"), text.count("site")) == (3, 2, 106)


def test_csv_has_numbers_and_no_formula(results):
    rows = list(csv.DictReader(io.StringIO(results_csv(results, {"synthetic": True}))))
    assert rows[1]["method"] == "'@mine"
    assert (rows[1][f"client {AWKWARD}"], rows[1]["vs_fedavg"], rows[1]["synthetic"]) == (
        "1.0",
        "0.25",
        "True",
    )
    assert rows[2]["mean"] == ""
    assert rows[1]["vs_fedavg_verdict"] == "too few seeds to tell"
    assert classes_csv(results).splitlines()[4] == "'@mine,'=wave,0,0.0,,0.0,"
