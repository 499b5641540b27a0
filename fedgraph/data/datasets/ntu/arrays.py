"""NTU RGB+D as padded arrays: ST-GCN's `.npy` with its label pickle, and CTR-GCN's `.npz`.

Both run to many gigabytes, so they are read a clip at a time.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from zipfile import ZipFile

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.datasets.ntu.npy_rows import NpyRows
from fedgraph.data.files.tree import ZIP_ERRORS, File
from fedgraph.data.formats.common.safe_pickle import load_pickle
from fedgraph.data.formats.ntu_skeleton import JOINTS
from fedgraph.errors import InputError


def read_stgcn_labels(file: File) -> list[tuple[object, object]]:
    """Each row's file name and label."""
    with file.open() as stream:
        content = load_pickle(stream, file.path)
    try:
        names, labels = content
        return list(zip(names, labels, strict=True))
    except (TypeError, ValueError):
        raise InputError(
            f"{file.path} must hold two lists of one length: file names and labels. Export it again."
        ) from None


def read_stgcn_clips(file: File, count: int) -> Iterator[Floats]:
    """The `count` clips of a (clips, 3, frames, 25, persons) array."""
    with file.open() as stream:
        rows = NpyRows(stream, file.path)
        if len(rows.shape) != 5 or (len(rows), rows.shape[1], rows.shape[3]) != (count, 3, JOINTS):
            raise InputError(
                f"{file.path} has shape {rows.shape}, but with the label file beside it, it must be "
                f"({count}, 3, frames, {JOINTS}, persons). Export the two again, together."
            )
        for row in rows:
            yield _unpad(row.transpose(3, 1, 2, 0))


def read_ctrgcn_labels(file: File, side: str) -> list[int | None]:
    """The labels of `train` or `test`. None stands for a row that is not one-hot."""
    with _member_rows(file, f"y_{side}") as rows:
        if len(rows.shape) != 2:
            raise InputError(f"y_{side} in {file.path} has shape {rows.shape}. Save the labels one-hot.")
        return [int(row.argmax()) if np.count_nonzero(row) == 1 == row.max() else None for row in rows]


def read_ctrgcn_clips(file: File, side: str, count: int) -> Iterator[Floats]:
    """The `count` clips of `train` or `test`, from a (clips, frames, 150) array."""
    with _member_rows(file, f"x_{side}") as rows:
        if len(rows.shape) != 3 or (len(rows), rows.shape[2]) != (count, 2 * JOINTS * 3):
            raise InputError(
                f"x_{side} in {file.path} has shape {rows.shape}, but with y_{side} it must be "
                f"({count}, frames, {2 * JOINTS * 3}). Export the archive again."
            )
        for row in rows:
            yield _unpad(row.reshape(-1, 2, JOINTS, 3).swapaxes(0, 1))


@contextmanager
def _member_rows(file: File, key: str) -> Iterator[NpyRows]:
    with file.open() as stream, ExitStack() as opened:
        try:
            member = opened.enter_context(opened.enter_context(ZipFile(stream)).open(f"{key}.npy"))
        except KeyError:
            raise InputError(
                f"{file.path} is not a CTR-GCN archive: it has no `{key}`. Pass a file such as NTU60_CS.npz."
            ) from None
        except ZIP_ERRORS as error:
            raise InputError(f"{file.path} is cut off or damaged ({error}). Copy it again.") from None
        yield NpyRows(member, f"{key} in {file.path}")


def _unpad(padded: np.ndarray) -> Floats:
    """(persons, frames, joints, 3) without its padding, and with NaN where a person is all zeros.

    A single joint at zero is kept: these arrays are centred on one.
    """
    clip = np.array(padded, dtype=np.float32, order="C")
    poses = clip.reshape(*clip.shape[:2], -1)
    present = np.asarray(poses.any(axis=2))
    length = _period(poses[0]) if present[0].all() else np.flatnonzero(present.any(axis=0)).max(initial=0) + 1
    clip[~present] = np.nan
    return clip[:, :length]


def _period(poses: Floats) -> int:
    """2s-AGCN fills its 300 frames by playing the clip again and again. This is the length of one play."""
    for start in np.flatnonzero((poses == poses[0]).all(axis=1))[1:]:
        # A pose that returns for one last frame is a coincidence.
        if start < len(poses) - 1 and np.array_equal(poses[start:], poses[:-start]):
            return int(start)
    return len(poses)
