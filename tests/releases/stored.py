"""A little of everything that users store, and what this version reads from it."""

import json
import tarfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np

import fedgraph
from fedgraph.cli.app import app
from fedgraph.methods.registry import METHODS
from fedgraph.video.output_folder import OutputFolder, save_frames
from fedgraph.video.pose import NUM_JOINTS
from tests.runs.toy import EARLY

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
ROUNDS = 2
SITES, LABELS = ("north", "south", "west"), ("sit", "wave")
PROBE = "clips/north-test-wave.npy"
_FRAMES = 8
_ARCHITECTURES = {
    "stgat": {"embedding": 8, "widths": [4], "strides": [1], "heads": 1, "window": 1, "taps": 3},
    "freqmixformer": {"widths": [40], "depths": [1]},
}
# Release 0.1.0 had none of these. With their defaults, a record would take hundreds of megabytes.
_ADDITIONS = {"readout": 1, "joint_features": False, "frame_stack": 1}


def command(*arguments):
    """What `fedgraph ARGUMENTS` prints."""
    with redirect_stdout(StringIO()) as printed:
        assert not app([str(argument) for argument in arguments], standalone_mode=False)
    return printed.getvalue()


def unpack(archive_file, folder):
    with tarfile.open(archive_file) as archive:
        archive.extractall(folder, filter="data")
    return folder


def write_everything(folder):
    """Extracted clips, a run of each method and of the small models, and a comparison."""
    _write_clips(folder / "clips")
    others = [("fedavg", model) for model in ("freqmixformer", "rom", "linear")]
    for method, model in [*((method, "stgat") for method in METHODS), *others]:
        early = [f"--set=method.{key}={value}" for key, value in EARLY.get(method, {}).items()]
        out = folder / "runs" / f"{method}-{model}"
        command("run", "--method", method, "--out", out, *_flags(folder, model), *early)
    compare(folder)


def compare(folder, release=fedgraph.__version__):
    flags = _flags(folder, "stgat", release)
    command("compare", "--methods", "fedavg,local", "--seeds", 1, "--out", folder / "comparison", *flags)


def probabilities(run, clip):
    """By client, what its model makes of the clip."""
    clients = json.loads((run / "summary.json").read_text())["clients"]
    predictors = {client["name"]: fedgraph.load(run, client["name"]) for client in clients}
    return {name: predictor.predict(clip).probabilities for name, predictor in predictors.items()}


def _write_clips(folder):
    """Random poses in the files of `data extract`, with the manifest filled in."""
    folder.mkdir(parents=True)
    output, rng = OutputFolder(folder), np.random.default_rng(0)
    poses = rng.normal(size=(len(LABELS), NUM_JOINTS, 3))
    manifest = ["path,label,subject,site,layout,split"]
    for site in SITES:
        for subject, split in {"first": "train", "second": "train", "test": "test"}.items():
            for label, pose in zip(LABELS, poses, strict=True):
                video = folder.parent / f"{site}-{subject}-{label}.mp4"
                video.write_text(video.name)
                skeleton = output.skeleton_path(video)
                video.unlink()
                frames = np.float32(pose + rng.normal(scale=0.3, size=(_FRAMES, NUM_JOINTS, 3)))
                frames[3] = np.nan  # nobody was seen
                save_frames(skeleton, list(frames))
                manifest.append(f"{skeleton.name},{label},{site}-{subject},{site},mediapipe33,{split}")
    (folder / "clips.csv").write_text("\n".join(manifest) + "\n")


def settings_for(model, release=fedgraph.__version__):
    additions = _ADDITIONS if model in _ARCHITECTURES and release != "0.1.0" else {}
    architecture = _ARCHITECTURES.get(model, {}) | additions
    settings = {f"model.architecture.{key}": value for key, value in architecture.items()}
    return settings | {"preprocess.frames": _FRAMES, "train.batch_size": 2, "report": False}


def _flags(folder, model, release=fedgraph.__version__):
    return [
        *("--dataset", "folder", "--data", folder / "clips", "--model", model, "--rounds", ROUNDS),
        *("--device", "cpu", "--backend", "reference", "--threads", 1),
        *(f"--set={key}={value}" for key, value in settings_for(model, release).items()),
    ]
