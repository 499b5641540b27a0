"""Clients of five generated clips each, so that a round's time is mostly the cost per client."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np

from benchmarks.ntu_files import body
from fedgraph.paths import cache_dir

_SPLITS = ("train", "train", "train", "train", "test")


@contextmanager
def generated_clients(count: int) -> Iterator[list[str]]:
    """The options of `fedgraph run` that choose them."""
    # The same path each time, so that the cache keeps one store of it.
    folder = cache_dir("benchmarks") / f"clients-{count}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        rows = ["path,label,subject,site,split"]
        for number, (site, (at, split)) in enumerate(product(range(count), enumerate(_SPLITS))):
            np.save(folder / f"{number}.npy", body(frames=32, seed=number))
            rows.append(f"{number}.npy,class{at % 2},{split}{site},site{site},{split}")
        (folder / "clips.csv").write_text("\n".join(rows))
        data = ["--dataset=folder", f"--data={folder}", "--layout=ntu25", "--clients-by=site"]
        data.append("--set=defaults_version=1")  # the plain tiny STGAT with SGD, as in docs/scaling.md
        yield [*data, "--set=preprocess.frames=8", "--set=train.local_epochs=1"]
    finally:
        shutil.rmtree(folder)
