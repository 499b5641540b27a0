"""Drives the web example in Chromium, over loopback."""

import json
import queue
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.conftest import ROOT

EXAMPLE = ROOT / "examples" / "web"
_SECONDS = 180

# An outer page chooses files in the example's inputs, waits for its answer, and posts what it then shows.
_DRIVER = """<iframe src="page/index.html" width="420" height="800"></iframe><script>
onload = async () => {
  const frame = frames[0], page = frame.document, find = (id) => page.getElementById(id), shown = [];
  for (const step of await (await fetch("steps.json")).json()) {
    for (const [id, name] of Object.entries(step)) {
      const chosen = new frame.DataTransfer();
      chosen.items.add(new frame.File([await (await fetch(name)).blob()], name));
      find(id).files = chosen.files;
    }
    find(Object.keys(step)[0]).dispatchEvent(new Event("change"));
    do await new Promise((wake) => setTimeout(wake, 20));
    while (find("result").hidden && !find("error").textContent);
    const rows = find("result").hidden ? [] : [...find("ranking").rows];
    shown.push({
      error: find("error").textContent,
      about: find("about").textContent,
      label: rows.length ? find("label").textContent : null,
      probabilities: Object.fromEntries(
        rows.map((row) => [row.cells[0].textContent, row.querySelector("progress").value])),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    });
  }
  fetch("shown", { method: "POST", body: JSON.stringify(shown) });
};
</script>"""


def use_page(chromium, folder, steps):
    """What the page shows after each step, which names files in `folder` for `model`, `clip` or both."""
    (folder / "page").symlink_to(EXAMPLE)
    (folder / "driver.html").write_text(_DRIVER)
    (folder / "steps.json").write_text(json.dumps(steps))
    posted = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            posted.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = subprocess.Popen([*chromium, f"http://127.0.0.1:{server.server_port}/driver.html"])
        try:
            return posted.get(timeout=_SECONDS)
        finally:
            browser.terminate()
            browser.wait(timeout=_SECONDS)
            server.shutdown()
