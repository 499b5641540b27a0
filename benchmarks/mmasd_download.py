"""A generated stand-in for MMASD's download, at its real size if need be."""

import io
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from fedgraph.data.datasets.mmasd.classes import PREFIXES

REAL_FRAMES = 311_080
REAL_CLIPS = (105, 119, 114, 102, 545, 103, 130, 113, 113, 129, 120)
CHILDREN = 32
INNER_ZIP = "Dataset_FINAL/3D skeleton/ROMP_3D_Coordinates_71-joints.zip"


def frame_files(total: int) -> Iterator[tuple[str, bytes]]:
    """`total` frames with their paths. Three people are seen on average, in an order that changes."""
    rng = np.random.default_rng(0)
    counts = [max(4, round(count * total / REAL_FRAMES)) for count in REAL_CLIPS]
    lengths = iter(1 + rng.multinomial(total - sum(counts), rng.dirichlet(np.full(sum(counts), 6))))
    for (prefix, (name, _)), count in zip(PREFIXES.items(), counts, strict=True):
        for index in range(count):
            clip = f"{name}_{prefix}/{prefix}_{20000 + index % CHILDREN}_D1_{index:03}_y"
            people = rng.normal(0, 35, (5, 71, 3)) + np.outer(np.arange(5), (170, 20, 0))[:, None]
            for frame in range(next(lengths)):
                seen = rng.permutation(people[rng.random(5) < (1, 0.95, 0.7, 0.25, 0.1)])
                content = io.BytesIO()
                np.savez(content, coordinates=(seen + rng.normal(0, 2, seen.shape)).astype(np.float32))
                yield f"{clip}/{frame:08}.npz", content.getvalue()


def write_download(folder: Path, total: int) -> tuple[Path, Path]:
    """Write a deflated zip inside a deflated zip, and the same tree unzipped. Returns both paths."""
    outer, inner, unzipped = folder / "drive-download-1-001.zip", folder / "inner.zip", folder / "unzipped"
    if not outer.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with ZipFile(inner, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in frame_files(total):
                archive.writestr(name, content)
                (unzipped / name).parent.mkdir(parents=True, exist_ok=True)
                (unzipped / name).write_bytes(content)
        partial = outer.with_suffix(".partial")
        with ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(inner, INNER_ZIP)
        inner.unlink()
        partial.rename(outer)
    return outer, unzipped
