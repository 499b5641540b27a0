"""The time and memory of `fedgraph episodes` on an hour's recording, from its start to its written page.

python -m benchmarks.hour_of_episodes --data joints.zip [--run RUN] [--fps 30] [--threads N]

The hour is UTKinect's recordings end to end, over and over, saved as an array and as Kinect text. Without
`--run`, a default model is first trained on them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fedgraph
from benchmarks.utkinect import FPS, VALIDATION_SUBJECTS, export_folder
from fedgraph.data import read_recording
from fedgraph.data.uncut import stored_rate, uncut_clip

HOUR = 3600


def hour_of(paths: list[Path], fps: int) -> np.ndarray:
    """(frames, joints, 3), with somebody in every frame, so that no window is saved."""
    parts = []
    for recording in (read_recording(path, fps=FPS) for path in paths):
        poses = uncut_clip(recording)[0]
        poses = poses[np.isfinite(poses).all(axis=(1, 2))]
        parts.append(poses[np.arange(0, len(poses) - 1, stored_rate(recording) / fps).astype(int)])
    joined = np.concatenate(parts)
    return np.resize(joined, (HOUR * fps, *joined.shape[1:]))


def measure(*arguments: object) -> str:
    command = [sys.executable, "-m", "fedgraph", "episodes", "--json", *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit("fedgraph episodes failed.")
        output.seek(0)
        episodes = len(json.load(output)[0]["episodes"])
    cpu_seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024  # KiB on Linux
    return f"{episodes},{seconds:.1f},{cpu_seconds:.1f},{HOUR / seconds:.0f},{peak}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="UTKinect's joints.zip, or its folder")
    parser.add_argument("--run", type=Path, help="a run on that data, with data.background")
    parser.add_argument("--fps", type=int, default=30)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, run = Path(scratch), arguments.run or Path(scratch, "run")
        names = export_folder(arguments.data, folder / "data", VALIDATION_SUBJECTS)
        if arguments.run is None:
            settings = ["data.background=true", "report=false"]
            fedgraph.run(method="fedavg", dataset="folder", data=folder / "data", settings=settings, out=run)
        poses = hour_of([folder / "data" / name for name in sorted(names)], arguments.fps)
        np.save(folder / "hour.npy", poses)
        np.savetxt(folder / "hour.txt", poses.reshape(len(poses), -1), "%.6f")
        options = ("--fps", arguments.fps, "--threads", arguments.threads, "--out", folder / "out")
        print("file,episodes,seconds,cpu_seconds,times_real_time,peak_mib")
        for name in ("hour.npy", "hour.txt"):
            print(f"{name},{measure(run, folder / name, *options)}", flush=True)


if __name__ == "__main__":
    main()
