"""`fedgraph data download`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    dataset: Annotated[str, Argument(help="irds. The others must be requested from their authors.")],
    out: Annotated[Path | None, Option(help="The folder to save it in. Default: the cache.")] = None,
) -> None:
    """Download a data set and verify its checksum."""
    from fedgraph.console import log
    from fedgraph.data.datasets import get_dataset
    from fedgraph.data.datasets.download import DOWNLOADS, download
    from fedgraph.errors import InputError

    if dataset not in DOWNLOADS:
        raise InputError(f"Only irds can be downloaded by this command. {get_dataset(dataset).how_to_get}")
    path = download(DOWNLOADS[dataset], out)
    print(path)
    where = f" --data {shlex.quote(str(path))}" if out else ""
    log.info(
        "%s\nTrain on it with: fedgraph run --method apfl --dataset %s%s",
        DOWNLOADS[dataset].credit,
        dataset,
        where,
    )
