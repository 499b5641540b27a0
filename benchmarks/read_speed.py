"""CPU time to read the same files with this checkout and another, and whether both give the same clips.

python -m benchmarks.read_speed --irds SkeletonData.zip --against OTHER_CHECKOUT

IRDS's clips are written in each format that release 0.1.0 reads. NTU's and MMASD's files are generated.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.mmasd_download import write_download
from benchmarks.ntu_files import all_names, frames_of, skeleton_file, typical_clips
from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Floats
from fedgraph.data.datasets import get_dataset
from fedgraph.skeleton import get_layout

# What each checkout runs. The imports are not timed, and the cache is empty.
_READ = """
import hashlib, json, logging, sys, time
import scipy.optimize
from fedgraph.config import load_config
from fedgraph.data.datasets import get_dataset
logging.disable()
config = load_config(dataset=sys.argv[1], data=sys.argv[2], layout=sys.argv[3] or None).data
dataset = get_dataset(config.dataset)
start = time.process_time()
store = dataset.open(config)
seconds = time.process_time() - start
clips = {source: hashlib.sha256(store.clip(at).data).hexdigest() for at, source in enumerate(store.sources)}
print(json.dumps([seconds, clips]))
"""
# The Kinect joint that stands in for one that it lacks.
_NEAREST = dict.fromkeys(("nose", "eye", "ear", "mouth"), "head")
_NEAREST |= {"toe": "{}_foot", "heel": "{}_ankle", "pinky": "{}_hand", "index": "{}_hand"}


def in_picture(poses: Floats, layout: str) -> Floats:
    """A Kinect's (frames, 25, 3) with another layout's joints, in pixels."""
    names = []
    for joint in get_layout(layout).joints:
        nearest = next((_NEAREST[part] for part in joint.split("_") if part in _NEAREST), joint)
        names.append(nearest.format(joint.partition("_")[0]))
    centred = poses[:, get_layout("ntu25").indices(names)] - poses[0, 0]
    return (centred * (300, -300, 300) + (640, 360, 0)).round(2)


def write_array(poses: Floats, path: Path) -> None:
    np.save(path, poses)


def write_kinect(poses: Floats, path: Path) -> None:
    np.savetxt(path, poses.reshape(len(poses), -1), "%.7g", ",")


def write_mediapipe(poses: Floats, path: Path) -> None:
    fields = np.insert(in_picture(poses, "mediapipe33") / (1280, 720, 1280), 3, 0.9, axis=2)
    header = ",".join(f"{field}{joint}" for joint in range(33) for field in "xyzv")
    np.savetxt(path, fields.reshape(len(poses), -1), "%.7g", ",", header=header, comments="")


def write_openpose(poses: Floats, path: Path) -> None:
    path.mkdir()
    for frame, pose in enumerate(in_picture(poses, "body25") * (1, 1, 0) + (0, 0, 0.9)):
        people = [{"person_id": [-1], "pose_keypoints_2d": pose.ravel().tolist(), "pose_keypoints_3d": []}]
        (path / f"video_{frame:012}_keypoints.json").write_text(json.dumps({"people": people}))


# Each format's suffix, declared layout and writer.
FORMATS: dict[str, tuple[str, str, Callable[[Floats, Path], None]]] = {
    "NumPy": (".npy", "ntu25", write_array),
    "Kinect text": (".txt", "", write_kinect),
    "MediaPipe table": (".csv", "", write_mediapipe),
    "OpenPose": ("", "", write_openpose),
}


def write_sources(irds: Path, count: int, scratch: Path) -> dict[str, tuple[str, Path, str]]:
    """For each row of the result: the data set's name, its path and its layout."""
    os.environ["FEDGRAPH_CACHE"] = str(scratch / "cache")
    store = get_dataset("irds").open(DataConfig("irds", str(irds)))
    chosen = np.linspace(0, len(store) - 1, count).astype(int).tolist()
    sources = {"IRDS": ("irds", irds, "")}
    for name, (suffix, layout, write) in FORMATS.items():
        (folder := scratch / name).mkdir()
        rows = ["path,label,subject,site"]
        for at in chosen:
            write(store.clip(at)[0], folder / f"{at}{suffix}")
            rows.append(f"{at}{suffix},{store.labels[at]},{store.subjects[at]},{store.sites[at]}")
        (folder / "clips.csv").write_text("\n".join(rows))
        sources[name] = "folder", folder, layout
    (folder := scratch / "ntu").mkdir()
    contents = [skeleton_file(frames_of(clip)) for clip in typical_clips()]
    for at, name in zip(range(count), all_names(), strict=False):
        (folder / f"{name}.skeleton").write_bytes(contents[at % len(contents)])
    mmasd, _ = write_download(scratch / "mmasd", 30 * count)
    return sources | {"NTU": ("ntu120", folder, ""), "MMASD": ("mmasd", mmasd, "")}


def read(checkout: Path, source: tuple[str, Path, str]) -> tuple[float, dict[str, str]]:
    """The CPU seconds in a new process, and a digest of each clip."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "FEDGRAPH_CACHE": cache, "PYTHONPATH": str(checkout)}
        command = [sys.executable, "-c", _READ, *map(str, source)]
        done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{checkout} could not read {source[1]}:\n{done.stderr}")
    seconds, clips = json.loads(done.stdout)
    return seconds, clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--irds", type=Path, required=True)
    parser.add_argument("--against", type=Path, required=True, help="a checkout of another version")
    parser.add_argument("--clips", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    checkouts = Path(__file__).resolve().parents[1], arguments.against.resolve()

    with tempfile.TemporaryDirectory() as scratch:
        for name, source in write_sources(arguments.irds.resolve(), arguments.clips, Path(scratch)).items():
            turns = [[read(checkout, source) for checkout in checkouts] for _ in range(arguments.repeats)]
            (ours, clips), (theirs, before) = (
                min(each, key=lambda run: run[0]) for each in zip(*turns, strict=True)
            )
            same = sum(clips.get(path) == digest for path, digest in before.items())
            print(
                f"{name:16} {ours:6.2f} s against {theirs:6.2f} s: {ours / theirs:4.2f}x the time, "
                f"{same:,} of {len(before):,} clips identical",
                flush=True,
            )


if __name__ == "__main__":
    main()
