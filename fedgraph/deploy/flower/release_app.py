"""The Flower app for sites that still run release 0.1.0, which cannot answer without one.

It imports that release's own relay, so such a site can report that its version differs. Later sites never
ask for an app.
"""

import hashlib

from flwr.cli.build import build_fab_from_files
from flwr.supercore.fab import Fab

NAME, VERSION = "fedgraph/fedgraph-relay", "1.0.0"
FILES = {
    "pyproject.toml": f"""\
[project]
name = "fedgraph-relay"
version = "{VERSION}"
description = "Passes messages to a site of fedgraph 0.1.0"
license = "MIT"

[tool.flwr.app]
publisher = "fedgraph"

[tool.flwr.app.components]
serverapp = "fedgraph_relay:server_app"
clientapp = "fedgraph_relay:client_app"
""",
    "fedgraph_relay.py": """\
from fedgraph.sites.flower import relays

server_app = relays.server_app
client_app = relays.client_app
""",
}


def bundle() -> Fab:
    content, _ = build_fab_from_files({name: text.encode() for name, text in FILES.items()})
    return Fab(hashlib.sha256(content).hexdigest(), content, {})
