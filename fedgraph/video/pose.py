"""One person's joints in each frame of a video, from the pose model that ships inside MediaPipe."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from importlib import metadata
from pathlib import Path

import numpy as np

from fedgraph.data.formats.common.points import MIN_CONFIDENCE
from fedgraph.errors import InputError
from fedgraph.video.decoding import Video

# Later releases bundle no weights, and some report usage to their maker.
MEDIAPIPE_VERSION = "0.10.21"
NUM_JOINTS = 33

_BUNDLED_COMPLEXITY = 1  # 0 and 2 would download a model
_WARM_UP_FRAMES = 15


def require_mediapipe() -> None:
    """Stop with the remedy unless the one release that works offline is installed and loads."""
    try:
        installed = metadata.version("mediapipe")
    except metadata.PackageNotFoundError:
        installed = "none"
    if installed != MEDIAPIPE_VERSION:
        raise InputError(
            f"Extraction needs mediapipe {MEDIAPIPE_VERSION}, and this environment has {installed}. "
            "In the repository, run `make video` and then `.venv-video/bin/fedgraph data extract ...`, "
            "or install the extra `video` in an environment of its own (Python 3.11 or 3.12)."
        )
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"OpenCV does not load ({error}). On Debian or Ubuntu: apt-get install libgl1 libglib2.0-0."
        ) from None


def estimate_poses(video: Video, start: int = 0) -> Iterator[np.ndarray]:
    """From frame `start` on, (33, 3) in metres around the hips, y down, NaN where a joint is not seen."""
    from mediapipe.python.solutions.pose import Pose

    with Pose(model_complexity=_BUNDLED_COMPLEXITY) as estimator:
        # The tracker follows a person from frame to frame, so a continued run replays a few frames first.
        for frame, picture in video.pictures(max(start - _WARM_UP_FRAMES, 0)):
            found = estimator.process(picture).pose_world_landmarks
            if frame >= start:
                joints = np.full((NUM_JOINTS, 3), np.nan, np.float32)
                for joint, point in enumerate(found.landmark if found else ()):
                    if point.visibility >= MIN_CONFIDENCE:
                        joints[joint] = point.x, point.y, point.z
                yield joints


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Drop what TensorFlow Lite and FFmpeg print, which breaks up the progress bar. Python's output stays."""
    sys.stderr.flush()
    with ExitStack() as stack:
        terminal = stack.enter_context(os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace"))
        stack.callback(os.dup2, terminal.fileno(), 2)
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(terminal))
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
