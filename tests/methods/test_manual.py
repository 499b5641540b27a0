"""docs/methods.md against the code."""

import re
from dataclasses import asdict

import pytest
import yaml

from fedgraph.methods.registry import METHODS
from tests.conftest import ROOT

PAGE = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")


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
