"""Episodes in uncut UTKinect recordings, with each subject held out in turn.

python -m benchmarks.utkinect --data joints.zip [--validation] [--keep DIR] [--set KEY=VALUE]...

UTKinect-Action: Xia, Chen and Aggarwal, CVPR Workshops 2012. `--data` is a folder or zip with
`joints_sNN_eNN.txt` files and `actionLabel.txt`. The labels are used as published, slips included.
"""

import argparse
import csv
import re
import tempfile
from pathlib import Path

import fedgraph
from fedgraph.data.files.tree import FileTree
from fedgraph.prediction.episodes.finder import find_episodes
from fedgraph.prediction.episodes.truth import Score, Truth

FPS = 30
#: The defaults were chosen on these, with models that were trained on the other subjects.
VALIDATION_SUBJECTS = ("s01", "s03")

_RECORDING = re.compile(r"joints_((s\d\d)_e\d\d)\.txt")


def export_folder(download: Path, folder: Path, held_out: tuple[str, ...]) -> dict[str, str]:
    """Write the recordings and `clips.csv` as a user would. Returns each file's subject."""
    folder.mkdir(parents=True, exist_ok=True)
    subjects, labels = {}, ""
    with FileTree(download) as tree:
        for file in tree.files():
            if found := _RECORDING.fullmatch(file.name):
                subjects[file.name] = found[2]
                (folder / file.name).write_bytes(file.read())
            elif file.name == "actionLabel.txt":
                labels = file.read().decode()
    with (folder / "clips.csv").open("w", newline="") as manifest:
        rows = csv.writer(manifest)
        rows.writerow(["path", "label", "subject", "start", "end", "fps", "split"])
        for recording, lines in re.findall(r"(s\d\d_e\d\d)\s+((?:\w+:.*\s*)+)", labels):
            if subject := subjects.get(name := f"joints_{recording}.txt"):
                side = "test" if subject in held_out else "train"
                # The published ranges include their last frame. One that is NaN has no episode.
                for action, first, last in re.findall(r"(\w+): +(\d+) +(\d+)", lines):
                    rows.writerow([name, action, subject, first, int(last) + 1, FPS, side])
    return subjects


def scores_of(download: Path, folder: Path, held_out: tuple[str, ...], settings: list[str]) -> list[Score]:
    """Train FedAvg with a client for each other subject, and score the recordings of `held_out`."""
    data, run = folder / "data", folder / "run"
    subjects = export_folder(download, data, held_out)
    settings = ["data.background=true", "report=false", "federation.score_every=100", *settings]
    fedgraph.run(method="fedavg", dataset="folder", data=data, settings=settings, out=run, resume=True)
    predictor = fedgraph.load(run)
    truth, scores = Truth(data, predictor.run.config.data, predictor.classes), []
    for path in sorted(str(data / name) for name, subject in subjects.items() if subject in held_out):
        recording = predictor.read(path, fps=FPS)
        true = truth.episodes(truth.rows(path, None), recording)
        scores.append(Score.of(find_episodes(predictor, recording, path).episodes, true, recording))
    return scores


def print_row(name: str, scores: list[Score]) -> None:
    total = Score.total(scores)
    counts = f"{total.true_episodes},{total.found_episodes},{total.matched_episodes},{total.frames}"
    print(f"{name},{counts},{total.segment_f1:.3f},{total.frame_accuracy:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="joints.zip, or its folder")
    parser.add_argument(
        "--validation", action="store_true", help="one run, scored on the validation subjects"
    )
    parser.add_argument("--keep", type=Path, help="keep the runs in this folder, and reuse those that it has")
    parser.add_argument("--set", action="append", default=[], dest="settings", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        subjects = sorted(set(export_folder(arguments.data, Path(scratch) / "all", ()).values()))
        folds = [VALIDATION_SUBJECTS] if arguments.validation else [(subject,) for subject in subjects]
        print("held_out,true,found,matched,frames,segment_f1,frame_accuracy")
        scores = {}
        for fold in folds:
            folder = (arguments.keep or Path(scratch)) / "+".join(fold)
            scores[fold] = scores_of(arguments.data, folder, fold, arguments.settings)
            print_row(folder.name, scores[fold])
    if not arguments.validation:
        print_row("all", [score for fold in folds for score in scores[fold]])
        others = [fold for fold in folds if fold[0] not in VALIDATION_SUBJECTS]
        print_row("all but the validation subjects", [score for fold in others for score in scores[fold]])


if __name__ == "__main__":
    main()
