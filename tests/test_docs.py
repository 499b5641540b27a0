import re
from pathlib import Path

import pytest

from tests.public import public_packages

ROOT = Path(__file__).resolve().parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS]
API = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_repository_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


def test_the_api_page_lists_exactly_what_packages_export():
    listed = {
        (module, name)
        for module, names in re.findall(r"^\| `(fedgraph[\w.]*)` \| ([^|]+) \|", API, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
    }
    assert listed == {(package.__name__, name) for package in public_packages() for name in package.__all__}


@pytest.mark.slow
def test_the_api_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", API, re.DOTALL):
        exec(example, names)
    assert names["logits"].shape == (2, 60)
    assert len(names["predictor"].classes) == 11
