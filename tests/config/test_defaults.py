"""Which defaults a run takes, and that stored configurations and earlier programs keep theirs."""

from dataclasses import asdict

import pytest

import fedgraph
from fedgraph.config import TrainConfig
from fedgraph.errors import InputError
from fedgraph.runs.configuration import load_run_config, resolve_config
from fedgraph.training.client import Client
from fedgraph.yaml_text import dump_yaml


def folder_config(*settings, config=None, **flags):
    return load_run_config(config, settings, **{"dataset": "folder"} | flags)


def rounds(config, *clips):
    clients = [Client(index, str(index), count, 1) for index, count in enumerate(clips)]
    return resolve_config(config, clients, {}).train.rounds


def test_every_real_data_set_takes_one_recipe():
    names = ("folder", "irds", "kinder-gator", "nw-ucla", "mmasd")
    first, *others = (folder_config(dataset=name, model="stgat") for name in names)
    assert (first.train.optimizer, first.train.keep_optimizer_state) == ("adamw", True)
    assert all(
        (c.train, c.preprocess, c.model) == (first.train, first.preprocess, first.model) for c in others
    )
    assert folder_config(dataset="mmasd").model.architecture["joint_features"]
    assert folder_config(size="paper").model.architecture == {}
    assert folder_config(dataset="demo").train == TrainConfig()


def test_rounds_grow_as_the_same_clips_are_shared_among_more_clients():
    config = folder_config("train.target_steps=900")
    assert [rounds(config, *[960 // count] * count) for count in (1, 3, 6, 60)] == [20, 45, 90, 100]
    assert rounds(config, 160, 160, 0) == 90
    assert rounds(folder_config("train.target_steps=900", "train.local_epochs=2"), 160) == 45


def test_chosen_rounds_win_and_resolved_ones_stay(tmp_path):
    assert rounds(folder_config(rounds=3), 100) == 3
    file = tmp_path / "config.yaml"
    file.write_text("train: {target_steps: 500}")
    assert rounds(folder_config(config=file, rounds=3), 100) == 3
    file.write_text(dump_yaml(asdict(resolve_config(folder_config(), [Client(0, "a", 160, 1)], {}))))
    assert rounds(folder_config(config=file), 5000) == rounds(folder_config(), 160)


def test_a_rate_alone_means_sgd_at_that_rate():
    train = folder_config("train.lr=0.2").train
    assert (train.optimizer, train.lr, train.weight_decay, train.keep_optimizer_state) == (
        "sgd",
        0.2,
        5e-4,
        False,
    )
    train = folder_config("train.lr=0.002", "train.optimizer=adamw").train
    assert (train.optimizer, train.lr) == ("adamw", 0.002)


def test_apfl_moves_alpha_faster_under_adamw_only():
    assert folder_config(method="apfl").method["alpha_lr"] == 0.1
    assert folder_config("method.alpha_lr=0.3", method="apfl").method["alpha_lr"] == 0.3
    assert "alpha_lr" not in folder_config("train.optimizer=sgd", method="apfl").method
    assert "alpha_lr" not in folder_config("defaults_version=1", method="apfl").method


def test_another_optimiser_does_not_inherit_a_stored_rate():
    stored = asdict(folder_config())
    assert (
        folder_config("train.optimizer=sgd", base=stored).train.lr
        == folder_config("train.optimizer=sgd").train.lr
    )


def test_a_key_that_a_stored_config_lacks_means_what_the_first_release_did():
    config = folder_config(base={"format_version": 1, "train": {"rounds": 5}})
    assert config.train == TrainConfig(rounds=5, label_smoothing=0.1)
    assert (config.model.architecture, config.preprocess.turn) == ({}, 0)
    assert config == folder_config("defaults_version=1", rounds=5)


@pytest.mark.parametrize("recipe", ["mmasd", "ntu60-xsub", "ntu120-xsetup"])
def test_the_papers_recipes_take_nothing_from_later_defaults(recipe):
    config = load_run_config(recipe, size="tiny")
    assert (config.train.optimizer, config.model.architecture, config.preprocess.bone_jitter) == (
        "sgd",
        {},
        0,
    )


def test_chosen_widths_go_with_the_presets_strides():
    assert "strides" in folder_config().model.architecture
    assert "strides" not in folder_config("model.architecture.widths=[8,8,8]").model.architecture


@pytest.mark.parametrize("method", ["scaffold", "fednova"])
@pytest.mark.parametrize(
    "setting", ["train.optimizer=adamw", "train.keep_optimizer_state=true", "train.clip_norm=1"]
)
def test_methods_that_assume_plain_sgd_default_to_it_and_refuse_the_rest_unread(method, setting, tmp_path):
    assert folder_config(method=method).train.optimizer == "sgd"
    with pytest.raises(InputError, match=f"plain SGD.*--set {setting.partition('=')[0]}="):
        fedgraph.run(
            method=method,
            dataset="folder",
            data=tmp_path / "absent",
            settings=[setting],
            out=tmp_path / "run",
        )


def test_a_stored_mmasd_run_of_the_first_release_still_ranks_people_by_length():
    assert load_run_config(base={"format_version": 1}, dataset="mmasd").data.rank_people == "length"
    assert load_run_config(dataset="mmasd").data.rank_people == "activity"
    assert load_run_config("mmasd").data.rank_people == "activity"
