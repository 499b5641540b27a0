from matplotlib.figure import Figure

from fedgraph.report.curves import client_figure, plot_lines


def test_the_heat_map_has_a_column_for_each_scored_round_and_no_other():
    curves = {f"client {at}": {5: 0.1, 10: 0.2, 12: 0.3} for at in range(8)}
    axes = client_figure(curves, "Accuracy", percent=True).axes[0]
    assert axes.images[0].get_array().tolist() == [[0.1, 0.2, 0.3]] * 8
    assert [text.get_text() for text in axes.get_xticklabels()] == ["5", "10", "12"]


def test_twenty_curves_all_look_different():
    lines = plot_lines(Figure().add_subplot(), {str(at): {1: 0.5} for at in range(20)})
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == 20
