"""What ROMP and BEV write: a pickled dict of arrays for each frame, with people first."""

from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.joint_array import as_numbers
from fedgraph.errors import InputError

LAYOUTS = {71: "romp71", 24: "smpl24"}
# `coordinates` is MMASD's key, and `joints` that of MMASD+.
KEYS = ("results", "coordinates", "joints")


def unwrapped(array: np.ndarray) -> Any:
    """The dict or None that NumPy wrapped in an array to save it, or else the array."""
    return array.item() if array.dtype == object and array.size == 1 else array


def romp_people(results: Any, name: str) -> Floats | None:
    """One frame's (people, joints, 3), or None for nobody. 2D joints get z = 0."""
    if results is None or not len(np.atleast_1d(results)) or (isinstance(results, dict) and not results):
        return None
    if isinstance(results, dict) and "joints" not in results:
        raise InputError(f"{name} has no `joints`. Run ROMP or BEV with --calc_smpl, which adds them.")
    joints = as_numbers(results["joints"] if isinstance(results, dict) else results, name)
    if joints.ndim not in (2, 3) or joints.shape[-1] not in (2, 3):
        raise InputError(f"{name} has joints of shape {joints.shape}, but a frame is (people, joints, 3).")
    people = np.zeros((len(joints) if joints.ndim == 3 else 1, joints.shape[-2], 3), np.float32)
    people[..., : joints.shape[-1]] = joints
    if isinstance(results, dict) and "cam_trans" in results:
        places = as_numbers(results["cam_trans"], name)
        if places.shape != (len(people), 3):
            raise InputError(
                f"{name} has {len(people)} people but `cam_trans` {places.shape}. Export it again."
            )
        # x and y tell people apart. The distance from the camera is a guess that would only add jitter.
        people[..., :2] += places[:, None, :2]
    people[~np.isfinite(people).all(axis=2)] = np.nan
    return people
