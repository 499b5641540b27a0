"""One frame of MMASD or of MMASD+: a `.npz` file with everyone who was detected in it."""

import re
import zlib

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.numpy_files import read_npz
from fedgraph.errors import InputError

# (joints, channels), the most informative first.
SHAPES = ((71, 3), (24, 3), (24, 2))

# What `np.savez(coordinates=...)` writes before the numbers: a stored zip member and a `.npy` header.
_USUAL_START = re.compile(
    rb"PK\x03\x04....\x00\x00....(?P<crc>....).{12}coordinates\.npy.{0,32}?(?P<npy>\x93NUMPY)\x01\x00.."
    rb"\{'descr': '<f4', 'fortran_order': False, 'shape': \((\d{1,3}), (71|24), ([23])\), \} *\n",
    re.DOTALL,
)


def read_frame(content: bytes) -> Floats:
    """The people in a frame, as float32 (people, joints, channels). With nobody in it, it is empty."""
    people = _read_usual(content)
    if people is None:
        people = _read_any(content)
    if people.size and people.shape[1:] not in SHAPES:
        raise InputError(f"it has the shape {people.shape}, not (people, 71 or 24, 3 or 2)")
    return people


def _read_usual(content: bytes) -> Floats | None:
    """A shortcut for the 311,080 frames of the original release, past `zipfile` and the header's parser."""
    start = _USUAL_START.match(content)
    if start is None:
        return None
    people, joints, channels = map(int, start.groups()[2:])
    end = start.end() + 4 * people * joints * channels
    if (
        end > len(content)
        or zlib.crc32(content[start.start("npy") : end]).to_bytes(4, "little") != start["crc"]
    ):
        return None
    return np.ndarray((people, joints, channels), "<f4", content, start.end())


def _read_any(content: bytes) -> Floats:
    # MMASD+ has `joints`, or in some frames only ROMP's whole result: a pickled dict, or None.
    _, array = read_npz(content, "the frame", ("coordinates", "joints", "arr_0"))
    if array.dtype.hasobject and array.size == 1:
        result = array.item()
        if result is None:
            return np.empty(0, dtype=np.float32)
        array = result["joints"] if isinstance(result, dict) and "joints" in result else array
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiu":
        raise InputError("it holds no joints")
    with np.errstate(over="ignore"):
        return (array[None] if array.shape in SHAPES else array).astype(np.float32)
