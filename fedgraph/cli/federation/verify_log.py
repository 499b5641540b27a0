"""`fedgraph federation verify-log`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from fedgraph.cli import options
from fedgraph.cli.federation.common import SitePath, require_extra
from fedgraph.console import stdout
from fedgraph.errors import InputError


def command(
    folder: SitePath,
    key: Annotated[
        Path | None, Option(help="A copy of the site's .pub file that was kept elsewhere.")
    ] = None,
    head: Annotated[str | None, Option(metavar="HASH", help="A head that an earlier check printed.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check that no line of a site's sent.jsonl was edited or removed. Exits with 1 if one was."""
    require_extra()
    from fedgraph.deploy.provisioning.credentials import read_private_key, read_public_key
    from fedgraph.deploy.provisioning.folders import SiteFolder
    from fedgraph.deploy.site.hash_chain import HashChain

    site = SiteFolder(folder.expanduser())
    chain, key = HashChain(site.sent_log), key.expanduser() if key else None
    if key is None and not site.public_key.exists():
        public = read_private_key(site.private_key).public_key()
    else:
        public = read_public_key(key or site.public_key)
    if not (site.sent_log.exists() or chain.head_file.exists() or head):
        raise InputError(
            f"There is no {site.sent_log}. Either this site has sent nothing, or it was removed."
        )
    verdict = chain.verify(public, head and head.strip().lower())
    if as_json:
        print(json.dumps(asdict(verdict), indent=2))
    elif verdict.faults:
        stdout.print("\n  ".join([f"{site.sent_log} is not as this site wrote it:", *verdict.faults]))
    elif verdict.head is None:
        stdout.print(
            f"Nothing in {site.sent_log} can be checked: its {verdict.lines} lines have no hashes, as in a "
            "log of release 0.1.0. The site's next answer will cover them."
        )
    else:
        stdout.print(f"All {verdict.lines} lines of {site.sent_log} are intact.")
        if old := verdict.lines - verdict.chained:
            stdout.print(f"The first {old} are from release 0.1.0, and are covered since line {old + 1}.")
        stdout.print(f"Keep its head elsewhere, and give it to the next check: --head {verdict.head}")
    if verdict.faults:
        raise Exit(1)
