"""`fedgraph data extract`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedgraph.console import log, stdout


def command(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="Video files, or folders of them.")],
    out: Annotated[Path, Option(help="The folder for the skeletons and their manifest.")],
) -> None:
    """Turn videos into skeletons, offline.

    Follows one person per video, and keeps no pixels, audio or video metadata. Run it again to continue
    where it stopped. Needs the extra `video`, in an environment of its own.
    """
    from fedgraph.data.datasets.folder.manifest import MANIFEST
    from fedgraph.video.extraction import extract_videos

    for extracted in extract_videos(videos, out):
        stdout.print(extracted.describe())
    if (out / MANIFEST).exists():
        log.info(f"Next: fill in label and subject in {out / MANIFEST}, for `fedgraph run --dataset folder`.")
