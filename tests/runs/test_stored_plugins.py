"""A plug-in that a run folder names is announced before it is imported, or refused."""

import logging
import shutil
import sys
from pathlib import Path

import pytest

import fedgraph
from tests.deploy.clinics import PLUGINS, SECRET, Federation, simulate, write_recordings

METHOD, MODEL = "marked_method:Method", "marked_model:Model"
# Each module leaves a marker file, and a line in the log that shows when it was imported.
MARKED = """
import logging, pathlib
from {} as {}
pathlib.Path(f"{{__name__}}.imported").touch()
logging.getLogger("fedgraph").warning(f"ran {{__name__}}")
"""
MODULES = {
    "marked_method": MARKED.format("fedgraph.methods import FedAvg", "Method"),
    "marked_model": MARKED.format("tests.runs.toy import Model", "Model"),
}


def forget_imports():
    for name in MODULES:
        sys.modules.pop(name, None)
        Path(f"{name}.imported").unlink(missing_ok=True)


def imported():
    return sorted(path.stem for path in Path().glob("*.imported"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", list(sys.path))
        simulate(write_recordings(folder), folder / "run", METHOD, model=MODEL, rounds=1)
        forget_imports()
    return folder


@pytest.fixture(autouse=True)
def here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("FEDGRAPH_PLUGINS", raising=False)
    yield
    forget_imports()


def start_from_it():
    data = {"dataset": "folder", "data": f"{SECRET}-recordings", "layout": "coco17", "backend": "reference"}
    settings = {"model.init_from": "run", "report": False}
    fedgraph.run(method="fedavg", rounds=1, threads=1, settings=settings, out="new", **data)


USES = {
    "load": (lambda: fedgraph.load("run"), [MODEL]),
    "resume": (lambda: fedgraph.run(out="run", resume=True), [METHOD, MODEL]),
    "config": (lambda: fedgraph.run(config="run/config.yaml", out="new"), [METHOD, MODEL]),
    "init_from": (start_from_it, [MODEL]),
}


@pytest.mark.parametrize("use", USES)
def test_a_plug_in_is_announced_once_and_then_works(use, caplog):
    call, plugins = USES[use]
    with caplog.at_level(logging.WARNING):
        call()
    assert imported() == [plugin.partition(":")[0] for plugin in plugins]
    for plugin in plugins:
        assert caplog.text.count(f"names the plug-in '{plugin}'") == 1
        assert caplog.text.index(plugin) < caplog.text.index(f"ran {plugin.partition(':')[0]}")


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("listed", ["none", "", "marked_model:Other"])
def test_a_list_refuses_all_others_before_they_are_imported(use, listed, monkeypatch):
    monkeypatch.setenv("FEDGRAPH_PLUGINS", listed)
    with pytest.raises(fedgraph.InputError, match="add the plug-in to FEDGRAPH_PLUGINS"):
        USES[use][0]()
    assert imported() == []


def test_what_the_user_lists_or_names_is_imported_without_a_warning(monkeypatch, caplog):
    monkeypatch.setenv("FEDGRAPH_PLUGINS", f"other:One, {MODEL}")
    assert fedgraph.run(out="run", resume=True, method=METHOD).summary["model"] == MODEL
    assert "names the plug-in" not in caplog.text


def test_a_plug_in_outside_the_chosen_method_and_model_is_not_imported_either(monkeypatch):
    config = Path("run/config.yaml")
    plain = config.read_text().replace(METHOD, "fedavg").replace(MODEL, "linear")
    config.write_text(plain)  # Only the checkpoint names them now.
    with pytest.raises(fedgraph.InputError, match="The configuration differs"):
        fedgraph.run(out="run", resume=True)
    config.write_text(f"{plain}methods: {{'{METHOD}': {{}}}}\n")
    monkeypatch.setenv("FEDGRAPH_PLUGINS", "none")
    with pytest.raises(fedgraph.InputError, match=METHOD):
        fedgraph.run(out="run", resume=True)
    assert imported() == []


@pytest.mark.slow
def test_a_coordinator_checks_the_run_that_it_resumes(monkeypatch, tmp_path):
    federation = Federation(tmp_path / "federation", Path(f"{SECRET}-recordings").resolve())
    for site in list(federation.sites):
        federation.configure(site, allow={"plugins": [METHOD, *PLUGINS]})
        federation.join(site)
    federation.serve(METHOD, rounds=1)
    forget_imports()
    monkeypatch.setenv("FEDGRAPH_PLUGINS", "none")
    with pytest.raises(fedgraph.InputError, match=METHOD):
        federation.serve(None, resume=True, model=None)
    assert imported() == []


@pytest.mark.slow
def test_a_report_and_forgetting_import_nothing(cli, monkeypatch):
    monkeypatch.setenv("FEDGRAPH_CACHE", "cache")
    assert cli("report", "run").returncode == 0
    assert "Runs that were trained" in cli("data", "forget", "--subject", f"{SECRET}-north-train0").stdout
    assert imported() == []
