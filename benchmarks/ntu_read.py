"""How fast raw `.skeleton` files become a clip store, from a folder and from a zip.

python -m benchmarks.ntu_read [--clips 600]
"""

import argparse
import logging
import os
import tempfile
import time
from itertools import islice
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from benchmarks.ntu_files import all_names, frames_of, skeleton_file, typical_clips
from fedgraph.config.data import DataConfig
from fedgraph.data.datasets import get_dataset


def parse_line_by_line(path: Path) -> np.ndarray:
    """The baseline: plain Python that only reads the coordinates. It checks, selects and stores nothing."""
    joints = []
    with path.open() as lines:
        for _ in range(int(next(lines))):
            for _ in range(int(next(lines))):
                next(lines)
                joints += [list(map(float, next(lines).split()[:3])) for _ in range(int(next(lines)))]
    return np.array(joints, dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=600)
    count = parser.parse_args().clips
    logging.getLogger("fedgraph").setLevel(logging.ERROR)
    contents = [skeleton_file(frames_of(clip)) for clip in typical_clips()]

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEDGRAPH_CACHE"] = f"{scratch}/cache"
        folder, archive = Path(scratch, "skeletons"), Path(scratch, "skeletons.zip")
        folder.mkdir()
        with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
            for index, name in enumerate(islice(all_names(), count)):
                (folder / f"{name}.skeleton").write_bytes(contents[index % len(contents)])
                zipped.writestr(f"nturgb+d_skeletons/{name}.skeleton", contents[index % len(contents)])
        dataset = get_dataset("ntu120")

        start = time.perf_counter()
        for path in folder.iterdir():
            parse_line_by_line(path)
        rates = {"line by line, parsing only": count / (time.perf_counter() - start)}
        for label, source in (("folder to store", folder), ("zip to store", archive)):
            start = time.perf_counter()
            store = dataset.open(DataConfig("ntu120", str(source)))
            rates[label] = count / (time.perf_counter() - start)
            if len(store) != count:
                raise SystemExit(f"Only {len(store)} of {count} clips were read from {source}.")

    print(f"{count:,} generated clips of {np.mean(list(map(len, contents))) / 1e3:.0f} kB on average")
    baseline = next(iter(rates.values()))
    for label, rate in rates.items():
        print(f"{label:28} {rate:6.0f} clips/s  {rate / baseline:5.2f}x")


if __name__ == "__main__":
    main()
