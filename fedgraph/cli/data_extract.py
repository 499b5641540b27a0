"""`fedgraph data extract`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedgraph.console import log, stdout


def command(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="Video files, or folders of them.")],
    out: Annotated[Path, Option(help="The folder for the skeletons and their manifest.")],
    region: Annotated[
        str | None,
        Option(
            metavar="X,Y,W,H",
            help="Follow the first person who is in this box, wherever they then go. In pixels from the top "
            "left corner, or as fractions of the picture.",
        ),
    ] = None,
    preview: Annotated[
        bool,
        Option("--preview", help="Draw the skeleton over the video, into OUT-previews. This shows faces."),
    ] = False,
) -> None:
    """Turn videos into skeletons, offline.

    Follows one person per video, and says whom if there are several. The skeletons keep the frame rate and
    the picture's size, but no pixels or audio. Run it again to continue where it stopped. Needs the extra
    `video`, in an environment of its own.
    """
    from fedgraph.data.datasets.folder.manifest import MANIFEST
    from fedgraph.video.choice import parse_region
    from fedgraph.video.extraction import extract_videos

    for extracted in extract_videos(videos, out, None if region is None else parse_region(region), preview):
        stdout.print(extracted.describe())
        for warning in extracted.warnings:
            log.warning("%s", warning)
    if (out / MANIFEST).exists():
        log.info(f"Next: fill in label and subject in {out / MANIFEST}, for `fedgraph run --dataset folder`.")
