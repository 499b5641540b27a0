"""`fedgraph data show`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedgraph.cli import options
from fedgraph.console import stdout
from fedgraph.errors import InputError

_STILL_FORMATS = (".png", ".svg", ".pdf")


def command(
    clip: Annotated[
        str | None,
        Argument(help="A clip's file name, class or number. Without a data set, the path of a recording."),
    ] = None,
    out: Annotated[
        Path, Option(help="A folder for all pictures, or one file: a .gif, or a strip as .png, .svg or .pdf.")
    ] = Path("pictures"),
    classes: Annotated[bool, Option("--classes", help="Draw only the classes per client.")] = False,
    dataset: options.Dataset = None,
    data: options.Data = None,
    layout: options.Layout = None,
    clients_by: options.ClientsBy = None,
    clients: options.Clients = None,
    split: options.Split = None,
    seed: options.Seed = None,
    config: options.Config = None,
    settings: options.Settings = None,
) -> None:
    """Draw a clip with the tracks kept and dropped, and the classes per client."""
    is_loose = clip is not None and not (dataset or data or config)
    clip_files, classes_file = _picture_files(out, classes, is_loose)

    from fedgraph.config import load_config
    from fedgraph.data.federated import load_federated_data
    from fedgraph.report.data_pictures import dataset_view, recording_view, save_classes, save_clip

    chosen = load_config(
        config,
        settings,
        dataset=dataset,
        data=data,
        layout=layout,
        clients_by=clients_by,
        clients=clients,
        split=split,
        seed=seed,
    )
    if is_loose:
        view = recording_view(Path(str(clip)), layout, chosen.preprocess.persons)
    else:
        loaded = load_federated_data(chosen.data, chosen.seed)
        view = dataset_view(loaded, clip, chosen.preprocess.persons)
        if classes_file:
            save_classes(loaded, classes_file)
            stdout.print(f"{classes_file}: the classes per client")
    for file in clip_files:
        save_clip(view, file)
        stdout.print(f"{file}: {view.title}, {view.kept} of {len(view.tracks)} track(s) kept")


def _picture_files(out: Path, only_classes: bool, is_loose: bool) -> tuple[list[Path], Path | None]:
    """Where the clip's pictures go, and where the classes' does."""
    if only_classes and is_loose:
        raise InputError("--classes draws a data set. Pass --dataset, and no clip.")
    if not out.suffix or out.is_dir():
        clip_files = [] if only_classes else [out / "clip.gif", out / "clip.png"]
        return clip_files, None if is_loose else out / "classes.png"
    formats = _STILL_FORMATS if only_classes else (".gif", *_STILL_FORMATS)
    if out.suffix.lower() not in formats:
        raise InputError(f"--out {out}: give a folder, or a file that ends in {', '.join(formats)}.")
    return ([], out) if only_classes else ([out], None)
