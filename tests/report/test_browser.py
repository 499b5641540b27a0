"""The page in a real browser."""

import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from tests.data.visits import write_visits
from tests.deploy.clinics import simulate
from tests.report.clinic import SITES, clinic_run

pytestmark = pytest.mark.slow

# The page forbids scripts, so an outer page inspects it through a frame.
INSPECTOR = """<iframe src="report.html" width="420" height="800" onload="
const page = this.contentDocument, images = [...page.images];
document.body.textContent = encodeURIComponent(JSON.stringify({
  title: page.title,
  scripts: page.scripts.length,
  clients: [...page.querySelector('table').querySelectorAll('tbody th')].map(cell => cell.textContent),
  drawn: images.map(image => image.naturalWidth > 0),
  elsewhere: [...page.querySelectorAll('[src], [href]')].filter(one => !one.src?.startsWith('data:')).length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
}))"></iframe>"""


def inspect(chromium, folder):
    (folder / "inspector.html").write_text(INSPECTOR)
    command = [*chromium, "--dump-dom", (folder / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(unquote(re.search("<body>(.*)</body>", dom)[1]))


def test_the_page_of_episodes_is_self_contained_and_fits_a_phone(chromium, tmp_path, cli):
    visits = write_visits(tmp_path / "visits")
    run = simulate(visits, tmp_path / "run", "fedavg", {"data.background": True}, rounds=1).path
    cli("episodes", run, *(visits / "north").glob("*.npy"), "--truth", visits, "--out", tmp_path)
    shutil.copy(tmp_path / "episodes.html", tmp_path / "report.html")
    page = inspect(chromium, tmp_path)
    assert (page["title"], page["clients"][:2]) == ("Activities in 3 recordings", ["arm", "leg"])
    assert (page["scripts"], page["elsewhere"], page["overflow"]) == (0, 0, 0)


def test_the_page_is_self_contained_draws_every_figure_and_fits_a_phone(chromium, tmp_path):
    run = clinic_run(tmp_path, "apfl").path
    shutil.copy(run / "report.html", tmp_path)
    assert inspect(chromium, tmp_path) == {
        "title": "apfl on folder",
        "scripts": 0,
        "clients": list(SITES),
        "drawn": [True] * len(list(run.glob("figures/*.svg"))),
        "elsewhere": 0,
        "overflow": 0,
    }
