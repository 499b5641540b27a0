"""docs/methods.md and docs/extending.md against the code."""

import ast
import re
from dataclasses import asdict

import pytest
import yaml

from fedgraph.methods.registry import METHODS
from tests.conftest import ROOT
from tests.public import public_packages

PAGE = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
EXTENDING = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_listed_with_its_default(name):
    assert f"`{name}`" in PAGE
    section = re.search(rf"^### {name}\n(.*?)^##", PAGE, re.IGNORECASE | re.MULTILINE | re.DOTALL)
    listed = dict(re.findall(r"^\| `(\w+)` \| ([^|]+) \|.*\|$", section[1] if section else "", re.MULTILINE))
    defaults = asdict(METHODS[name].Settings())
    assert listed.keys() == defaults.keys()
    for key, default in defaults.items():
        # None is a default that depends on the run, which the page puts in words.
        assert default is None or yaml.safe_load(listed[key]) == default


@pytest.mark.parametrize(
    "need", ["needs_each_reply", "needs_plain_sgd", "collects_personal_tensors", "pools_data"]
)
def test_the_methods_listed_for_a_need_are_those_that_declare_it(need):
    (listed,) = re.findall(rf"^\| `{need}` \|.*\|(.*)\|$", EXTENDING, re.MULTILINE)
    assert re.findall("`(.+?)`", listed) == [name for name, each in METHODS.items() if getattr(each, need)]


@pytest.mark.parametrize("name", ["ifca", "fedper"])
def test_an_outsider_could_write_it_from_public_documented_names(name):
    nodes = list(ast.walk(ast.parse((ROOT / "fedgraph" / "methods" / f"{name}.py").read_bytes())))
    imported = {
        (getattr(node, "module", alias.name), alias.name)
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    ours = {(module, each) for module, each in imported if module.startswith("fedgraph")}
    assert ours
    assert ours <= {(package.__name__, each) for package in public_packages() for each in package.__all__}
    assert not any(isinstance(node, ast.ImportFrom) and node.level for node in nodes)

    attributes = {
        f"{owner}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute)
        and (owner := ast.unparse(node.value).removeprefix("self."))
        in ("trainer", "learner", "task", "this_round")
    }
    assert attributes
    documented = {each for _, each in ours} | attributes
    assert [each for each in documented if not re.search(rf"`{each}\b", EXTENDING)] == []
