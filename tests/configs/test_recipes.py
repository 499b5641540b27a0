import json
import math
import re
import shlex
from zipfile import ZipFile

import pytest

from benchmarks.mmasd_download import frame_files
from benchmarks.ntu_files import clip_name
from fedgraph.config import load_config
from fedgraph.config.loading import recipe_names
from fedgraph.runs.configuration import method_settings
from fedgraph.runs.model_builder import model_builder
from fedgraph.runs.saved_run import SavedRun
from fedgraph.skeleton import get_layout
from fedgraph.training.schedule import learning_rate
from tests.conftest import ROOT
from tests.data.datasets.ntu.copies import make_clips, write_zip

NTU_RECIPES = {
    "ntu60-xsub": ("ntu60", "xsub", "subject", 4),
    "ntu60-xsetup": ("ntu60", "xsetup", "setup", 4),
    "ntu120-xsub": ("ntu120", "xsub", "subject", 6),
    "ntu120-xsetup": ("ntu120", "xsetup", "setup", 6),
}
ROWS = {"mmasd": ("local", "fedavg", "fedprox", "fedbn", "fedper", "apfl")} | dict.fromkeys(
    NTU_RECIPES, ("fedavg", "fedprox", "moon", "fedclar", "cf-stgat")
)


def documented_commands():
    """The config of each `fedgraph run` command in docs/papers.md, with its recipe's name."""
    page = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    for command in re.findall(r"fedgraph run (--config [^`\n]+)", page):
        words = shlex.split(command)
        pairs = list(zip(words[::2], words[1::2], strict=True))
        flags = {flag[2:].replace("-", "_"): value for flag, value in pairs if flag != "--set"}
        yield (
            flags["config"],
            load_config(settings=[value for flag, value in pairs if flag == "--set"], **flags),
        )


def test_every_row_of_both_papers_has_a_documented_command_that_loads():
    documented = set()
    for recipe, config in documented_commands():
        method_settings(config)
        documented.add((recipe, config.method["name"]))
    assert set(recipe_names()) == {*ROWS, "nw-ucla"}
    assert documented == {(recipe, method) for recipe, methods in ROWS.items() for method in methods}


@pytest.mark.parametrize("recipe", NTU_RECIPES)
def test_the_cf_stgat_papers_settings(recipe):
    config = load_config(recipe)
    settings, data = method_settings(config), config.data
    assert (data.dataset, data.split, data.clients_by, settings.clusters) == NTU_RECIPES[recipe]
    assert (config.model.name, config.model.size, settings.interval) == ("stgat", "paper", 5)
    assert (config.train.rounds, config.train.batch_size, config.train.weight_decay) == (200, 32, 5e-4)
    rates = [learning_rate(config.train, number) for number in (1, 5, 60, 61, 91, 121, 200)]
    assert rates == pytest.approx([0.02, 0.1, 0.1, 0.01, 0.001, 0.0001, 0.0001])


def test_the_mmasd_papers_settings():
    config = load_config("mmasd")
    assert (config.model.name, config.model.size, config.data.clients_by) == (
        "freqmixformer",
        "paper",
        "theme",
    )
    assert (config.train.rounds, method_settings(config).alpha) == (30, 0.01)
    rates = [learning_rate(config.train, number) for number in (1, 4, 5, 30)]
    assert rates == pytest.approx([0.02, 0.08, 0.1, 0.1])


def test_the_nw_ucla_recipe_pools_one_stream_of_the_standard_protocol():
    config = load_config("nw-ucla")
    assert (config.method["name"], config.data.split, config.preprocess.stream) == (
        "centralized",
        "xview",
        "joint",
    )
    model = model_builder(config, get_layout("ucla20"), 10, "reference")()
    assert (len(model.blocks), model.architecture["joint_features"]) == (2, True)


def run_a_round(cli, recipe, data, out):
    result = cli(
        "run", "--config", recipe, "--data", data, "--rounds", 1, "--out", out, "--set", "report=false"
    )
    assert result.returncode == 0, result.stderr
    summary = json.loads((out / "summary.json").read_text())
    assert math.isfinite(summary["loss"])
    return summary, SavedRun(out)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", NTU_RECIPES)
def test_an_ntu_recipe_trains_a_round_at_paper_size(recipe, tmp_path, cli):
    # (setup, performer, action): under either protocol, two clients train and a third is unseen.
    cells = [(2, 1, 1), (2, 1, 2), (4, 2, 1), (4, 2, 2), (1, 3, 1)]
    clips = make_clips(clip_name(setup, 1, performer, 1, action) for setup, performer, action in cells)
    summary, run = run_a_round(cli, recipe, write_zip(tmp_path, clips), tmp_path / "run")
    rows = [(row["train_clips"], row["accuracy"] is not None) for row in summary["clients"]]
    assert (summary["method"], rows) == ("cf-stgat", [(2, False), (2, False), (0, True)])
    assert run.config.preprocess.frames == 128
    # The published model has 5,607,740 with 60 classes, and each further class adds 257.
    parameters = sum(parameter.numel() for parameter in run.model().parameters())
    assert parameters == 5_607_740 + 257 * (len(run.classes) - 60)


@pytest.mark.slow
def test_the_mmasd_recipe_trains_a_round_at_paper_size(tmp_path, cli):
    with ZipFile(tmp_path / "mmasd.zip", "w") as archive:
        for name, content in frame_files(400):
            # One class of each theme, by three children.
            if re.search(r"/(as|dr|fg)_2000[012]_", name):
                archive.writestr(name, content)
    summary, run = run_a_round(cli, "mmasd", tmp_path / "mmasd.zip", tmp_path / "run")
    assert [(row["train_clips"], row["test_clips"]) for row in summary["clients"]] == [(2, 1)] * 3
    assert (summary["method"], run.layout.num_joints, run.config.preprocess.frames) == ("apfl", 71, 64)
    assert run.config.model.architecture["widths"] == [80, 160, 320]
