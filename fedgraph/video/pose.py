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

# Later releases bundle no weights, and some report usage to their maker.
MEDIAPIPE_VERSION = "0.10.21"
LAYOUT = "mediapipe33"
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


class Video:
    """A video file, opened to be read once. Its audio is never decoded."""

    def __init__(self, path: Path) -> None:
        import cv2

        # An absolute path cannot be mistaken for a stream's address.
        self._capture = cv2.VideoCapture(str(path.resolve()))
        if not self._capture.isOpened():
            raise InputError(f"{path} is not a video that can be decoded. Convert it to MP4 (H.264).")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store upright video on its side
        self.stated_frames = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def poses(self, start: int = 0) -> Iterator[np.ndarray]:
        """From frame `start` on, (33, 3) in metres around the hips, y down, NaN where a joint is not seen."""
        import cv2
        from mediapipe.python.solutions.pose import Pose

        # The tracker follows a person from frame to frame, so a continued run replays a few frames first.
        frame = max(start - _WARM_UP_FRAMES, 0)
        for _ in range(frame):
            self._capture.grab()
        with Pose(model_complexity=_BUNDLED_COMPLEXITY) as estimator:
            while (image := self._capture.read()[1]) is not None:
                found = estimator.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).pose_world_landmarks
                if frame >= start:
                    joints = np.full((NUM_JOINTS, 3), np.nan, np.float32)
                    for joint, point in enumerate(found.landmark if found else ()):
                        if point.visibility >= MIN_CONFIDENCE:
                            joints[joint] = point.x, point.y, point.z
                    yield joints
                frame += 1

    def close(self) -> None:
        self._capture.release()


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
