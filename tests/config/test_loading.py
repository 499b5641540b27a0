import re
from dataclasses import asdict
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgraph.config import load_config
from fedgraph.errors import InputError
from fedgraph.runs.configuration import load_run_config
from fedgraph.yaml_text import dump_yaml, parse_yaml


@pytest.fixture
def config_file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "run.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "run.yaml"

    return write


def test_set_beats_flags_which_beat_the_file(config_file):
    path = config_file("seed: 1\ntrain: {rounds: 2, batch_size: 3, lr: 1e-3}\n")
    config = load_config(path, ["train.rounds=7"], rounds=5, seed=4, batch_size=None)
    assert (config.train.rounds, config.seed, config.train.batch_size, config.train.lr) == (7, 4, 3, 0.001)


def test_the_default_model_follows_the_data_set_unless_one_is_chosen():
    assert load_config(dataset="mmasd").model.name == "freqmixformer"
    assert load_config(dataset="mmasd", model="stgat").model.name == "stgat"
    assert load_config(dataset="irds").model.name == "stgat"


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.roundz=3", "Did you mean 'train.rounds'?"),
        ("trian.lr=3", "Did you mean 'train.lr'?"),
        ("lr=0.1", "Did you mean 'train.lr'?"),
        ("train.rouns=3", "Did you mean 'train.rounds'?"),
        ("train.patience=3", "The keys here are: rounds, "),
        ("preprocess.smoothing_window=3", "The keys here are: frames, "),
        ("data.test_fraction=1", "'data.test_fraction' must be below 1"),
        ("data.fold=2", "'data.fold' must be 0 unless data.folds is set"),
        ("data.child_only=true", "must be false unless the data is MMASD+"),
        ("preprocess.stream=bones", "Did you mean 'bone'?"),
        ("preprocess.frames=0", "'preprocess.frames' must be between 1 and"),
        ("train.rounds=many", "'train.rounds' cannot be 'many'"),
        ("train.rounds=2.5", "'train.rounds' cannot be 2.5"),
        ("train.rounds=0", "'train.rounds' must be at least 1"),
        ("train.rounds=", "'train.rounds' cannot be None"),
        ("train.lr=nan", "must be a finite number"),
        ("train.lr=0,1", "'train.lr' cannot be '0,1'"),
        ("train.milestones=5", "'train.milestones' cannot be 5"),
        ("data.path=???", "still to be filled in"),
        ("train=3", "Set 'train.KEY'"),
        ("seed.x=3", "Give it a single value"),
        ("precision=fp16", "Choose from: fp32, tf32, bf16"),
        ("methods.fedavgg.mu=1", "Did you mean 'fedavg'?"),
        ("train.lr", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_refused_with_a_remedy(assignment, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_run_config(settings=[assignment])


@pytest.mark.parametrize("text", ["${oc.env:HOME}", "a${b", r"C:\${x}", "clips #2", "007", "no", "a: b"])
def test_a_users_text_stays_text(text):
    assert load_config(data=text).data.path == text
    assert load_config(settings=[f"data.path={text}"]).data.path == text
    stages = [{"note": text, "parts": [{"note": text}]}]
    assert load_config(settings={"model.architecture.stages": stages}).model.architecture == {
        "stages": stages
    }


def test_client_names_that_look_like_numbers_stay_names():
    assert load_config(settings=["federation.unseen=[007, 101, no]"]).federation.unseen == [
        "007",
        "101",
        "no",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(config_file, encoding):
    assert load_config(config_file("data:\r\n  path: Zürich\r\n", encoding)).data.path == "Zürich"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "run.yaml, line 2: 'seed' appears twice"),
        ("train:\n\tlr: 1\n", "run.yaml, line 2"),
        ("- seed\n", "must hold `key: value` lines"),
        ("format_version: 9\n", "Upgrade fedgraph"),
        ("seed: !!python/name:os.getcwd\n", "run.yaml, line 1"),
        ("a: &a [1]\nb: *a\n", "aliases"),
    ],
)
def test_a_wrong_file_is_named(config_file, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_config(config_file(text))


def test_another_method_leaves_the_first_ones_settings_behind(config_file):
    path = config_file("method: {name: apfl, alpha: 0.5}\nmethods: {local: {x: 1}}\n")
    assert load_config(path, method="apfl").method == {"name": "apfl", "alpha": 0.5}
    assert load_config(path, method="local").method == {"name": "local", "x": 1}


def test_a_written_config_reads_back_the_same(config_file):
    config = load_config(settings={"model.architecture.blocks": [[8, 1]], "data.path": "1e5"}, method="apfl")
    assert load_config(config_file(dump_yaml(asdict(config)))) == config


@given(
    st.text() | st.from_regex(r"[-+]?[0-9._e]{1,5}", fullmatch=True) | st.floats(-1e30, 1e30) | st.integers()
)
def test_any_value_survives_yaml(value):
    assert parse_yaml(dump_yaml({"key": value}), "text") == {"key": value}


def test_a_data_sets_defaults_yield_to_the_user_and_follow_the_model_and_its_size():
    load = partial(load_config, base={"defaults_version": 1}, dataset="irds")
    tiny = load(settings=["preprocess.shrink=0", "model.architecture.heads=2"])
    assert (tiny.preprocess.frames, tiny.preprocess.rotation, tiny.preprocess.shrink) == (16, 0.2, 0)
    assert tiny.model.architecture == {"heads": 2, "joint_embedding": True}
    assert load(size="paper").preprocess.frames is None
    assert load(model="freqmixformer").model.architecture == {}
