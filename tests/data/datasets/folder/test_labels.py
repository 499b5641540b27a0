import numpy as np
import pytest

from fedgraph.config import load_config
from fedgraph.data.datasets.folder.scores import check_scores
from fedgraph.data.federated import load_federated_data
from fedgraph.errors import InputError
from tests.data.recordings import movement


@pytest.fixture
def study(tmp_path):
    rows = ["path,label,subject,Done Well,score"]
    for number in range(14):
        np.save(tmp_path / f"{number}.npy", movement("smpl24", seed=number))
        rows.append(f"{number}.npy,squat,{number // 2},{('yes', 'no')[number % 2]},{20.5 + number}")
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    return tmp_path


def load(path, *settings, **options):
    return load_federated_data(load_config(None, settings, dataset="folder", data=path, **options).data, 0)


def test_the_target_names_the_column_that_is_learned(study):
    data = load(study, "data.target=done well")
    assert [data.classes[label] for label in data.store.labels[:2]] == ["yes", "no"]
    assert load(study).classes == ["squat"]
    with pytest.raises(InputError, match=r"data\.target 'done_wel'\. Did you mean 'done_well'"):
        load(study, "data.target=done_wel")


def test_an_empty_target_cell_is_named_by_its_own_column(study):
    (study / "clips.csv").write_text("path,subject,quality\n0.npy,1,good\n1.npy,2,")
    with pytest.raises(InputError, match="line 3: quality is empty"):
        load(study, "data.target=quality")


def test_scores_are_refused_unless_they_are_declared_classes_or_the_config_is_the_releases(study):
    with pytest.raises(InputError, match=r"'score' holds 14 different numbers \(20\.5, .* look like scores"):
        load(study, "data.target=score")
    assert len(load(study, "data.target=score", "data.numeric_labels=classes").classes) == 14
    assert len(load(study, "data.target=score", base={"format_version": 1}).classes) == 14


def test_whole_scores_are_told_from_numbered_classes():
    def check(values):
        return [notice.kind for notice in check_scores([*map(str, values)], "label", "clips.csv")]

    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="look like scores"):
        check(rng.normal(70, 12, 120).astype(int))
    assert check(rng.integers(30, 80, 200).tolist() + list(range(30, 80))) == ["numeric_labels"]
    assert check(list(range(60)) * 4) == check([1, 2, 2.5, 3, 3, 4, 5]) == []


def test_a_target_that_the_data_set_lacks_is_refused():
    with pytest.raises(InputError, match="Use gesture or correctness"):
        load_federated_data(load_config(None, ["data.target=score"], dataset="irds").data, 0)
