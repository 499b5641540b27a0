"""The peak memory of a first run on data of NTU 120's size: the store is built, and one round trains.

    python -m benchmarks.ntu_store [--clips 114480] [--form raw|pyskl]

The clips have their full size, and every one is read, stored, and trained on or scored. The model is
as small as it can be, so the process's whole peak is the memory beyond the model. Raw files are hard
links to twenty, which leaves the store as the only cost in disk: 4 GB under TMPDIR, removed at the end.
The pickle takes 6 GB more, and as much memory in the process that writes it.
"""

import argparse
import json
import os
import pickle
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.ntu_files import all_names, frames_of, skeleton_file, typical_clips

FEW_CLIPS = 212
SETTINGS = (
    "model.architecture.embedding=8",
    "model.architecture.widths=[8]",
    "model.architecture.strides=[1]",
    "model.architecture.heads=1",
    "preprocess.frames=8",
    "report=false",
)


def write_raw(folder: Path, count: int) -> None:
    originals = [folder / f"{index}.original" for index in range(len(typical_clips()))]
    for path, clip in zip(originals, typical_clips(), strict=True):
        path.write_bytes(skeleton_file(frames_of(clip)))
    for name, original in zip(islice(all_names(), count), cycle(originals)):
        (folder / f"{name}.skeleton").hardlink_to(original)


def write_pyskl(folder: Path, count: int) -> None:
    annotations = [
        {"frame_dir": name, "label": int(name[-3:]) - 1, "keypoint": clip.astype(np.float16)}
        for name, clip in zip(islice(all_names(), count), cycle(typical_clips()))
    ]
    with (folder / "ntu120_3danno.pkl").open("wb") as file:
        pickle.dump({"split": {}, "annotations": annotations}, file, protocol=2)


WRITERS = {"raw": write_raw, "pyskl": write_pyskl}


def first_run(form: str, count: int) -> int:
    """Print what `fedgraph run` took, and return its peak resident bytes."""
    with tempfile.TemporaryDirectory() as scratch:
        data, cache, out = (Path(scratch, name) for name in ("data", "cache", "run"))
        data.mkdir()
        # In a process of its own, since a child's peak starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(WRITERS[form], data, count).result()

        command = [sys.executable, "-m", "fedgraph", "run", "--method", "fedavg", "--dataset", "ntu120"]
        command += ["--data", str(data), "--out", str(out), "--rounds", "1", "--batch-size", "32"]
        command += ["--device", "cpu", "--backend", "reference", *(f"--set={key}" for key in SETTINGS)]
        command.append("--set=defaults_version=1")
        silent = [(os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)]
        start = time.perf_counter()
        environment = {**os.environ, "FEDGRAPH_CACHE": str(cache)}
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, environment, file_actions=silent), 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit("The run failed.")
        clients = json.loads((out / "summary.json").read_text())["clients"]
        used = sum(client["train_clips"] + client["test_clips"] for client in clients)
        stored = sum(path.stat().st_size for path in cache.glob("stores/*/*"))
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{used:7,} clips, store {stored / 2**30:.2f} GiB: peak {peak / 2**30:.2f} GiB in {seconds:.0f} s")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clips", type=int, default=114_480)
    parser.add_argument("--form", choices=WRITERS, default="raw")
    arguments = parser.parse_args()
    few, many = (first_run(arguments.form, count) for count in (FEW_CLIPS, arguments.clips))
    print(f"{many / few:.2f}x the peak of {FEW_CLIPS} clips")


if __name__ == "__main__":
    main()
