import pytest

from fedgraph.comparison.results import compile_results, default_target
from fedgraph.comparison.tables import class_tables, text_tables
from tests.comparison.trials import trial_of


def learning(*accuracies):
    """Scored in every second round."""
    return trial_of(
        [1, 0], ["a", "b"], by_round={2 * at: value for at, value in enumerate(accuracies, start=1)}
    )


def test_metrics_that_weigh_classes_equally():
    # Client a: recalls 2/3 and 1. Client b: recall 0. Pooled: F1 4/6 and 2/4, AUC (2/3 + 1/2) / 2.
    trial = trial_of([1, 1, 0, 1, 0], list("aaaab"), labels=[0, 0, 0, 1, 1])
    results = compile_results({"fedavg": [trial]}, target=0.5)
    assert text_tables(results, 0.5)[2].rows == [["fedavg", "41.7", "58.3", "58.3", "1.0"]]
    assert class_tables(results)[0].rows == [["sit", "66.7"], ["=wave", "50.0"]]


def test_rounds_to_the_target_are_averaged_only_if_every_seed_gets_there():
    trials = {
        "fast": [learning(0.6, 0.4, 0.8), learning(0.1, 0.7, 0.8)],
        "mixed": [learning(0.1, 0.2, 0.7), learning(0.1, 0.2, 0.3)],
        "slow": [learning(0.1, 0.2, 0.3)] * 2,
    }
    results = compile_results(trials, target=0.6)
    table = text_tables(results, 0.6)[2]
    assert table.header[-1] == "Rounds to 60%"
    assert [row[-1] for row in table.rows] == ["3.0 ± 1.4", "only 1 of 2 seeds", "not reached"]
    assert results[0].by_round[4].mean == pytest.approx(0.55)
    assert default_target(trials) == 0.72


def test_a_chosen_baseline_replaces_the_usual_ones_and_goes_by_its_name():
    trials = {variant: [learning(0.5)] for variant in ("fedavg", "local", "apfl")}
    results = compile_results(trials, 0.5, baselines=["apfl"], names={"apfl": "Ours"})
    assert [row[:2] for row in text_tables(results, 0.5)[-1].rows] == [["fedavg", "Ours"], ["local", "Ours"]]


def test_many_methods_share_out_the_table_by_class():
    results = compile_results({f"m{at}": [learning(0.5)] for at in range(7)}, 0.5)
    assert [table.header[1:] for table in class_tables(results)] == [[f"m{at}" for at in range(6)], ["m6"]]
