from fedgraph.comparison.figures import rounds_picture
from fedgraph.comparison.results import compile_results
from fedgraph.report.style import drawing
from tests.comparison.trials import trial_of


def drawn(*names):
    trials = {name: [trial_of([1, 0], ["a", "b"], by_round={1: 0.2, 2: 0.5})] * 2 for name in names}
    with drawing():
        return rounds_picture(compile_results(trials, 0.4), 0.4)


def test_one_figure_holds_every_method_and_its_pdf_embeds_truetype(caplog):
    picture = drawn("_first", "$second$")
    assert all(f">{name}<".encode() in picture.svg for name in ("_first", "$second$"))
    assert b"/FontFile2" in picture.pdf
    assert "lacks" not in caplog.text


def test_a_name_that_the_pdf_cannot_show_is_reported(caplog):
    assert "北京".encode() in drawn("北京").svg
    assert "comparison-rounds.pdf lacks characters" in caplog.text
