"""The pose model that ships inside MediaPipe, and the check that it can run offline."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.formats.common.points import MIN_CONFIDENCE
from fedgraph.errors import InputError
from fedgraph.video.body import Body, Box, Crop

# Later releases bundle no weights, and some report usage to their maker.
MEDIAPIPE_VERSION = "0.10.21"
NUM_JOINTS = 33

_MIN_DETECTION = 0.5
_CROP_MARGIN = 1.25  # The network was trained with it.

_DETECTOR = """
input_stream: "image" output_stream: "detections"
node { calculator: "PoseDetectionCpu" input_stream: "IMAGE:image" output_stream: "DETECTIONS:detections" }
"""
# Without a MODEL_COMPLEXITY, this takes the one model that the wheel holds.
_ESTIMATOR = """
input_stream: "image" input_stream: "rect"
output_stream: "points" output_stream: "crop" output_stream: "world"
node {
  calculator: "PoseLandmarkByRoiCpu" input_stream: "IMAGE:image" input_stream: "ROI:rect"
  output_stream: "LANDMARKS:points" output_stream: "AUXILIARY_LANDMARKS:crop"
  output_stream: "WORLD_LANDMARKS:world"
}
"""
# The settings are those of MediaPipe's own pipeline.
_FILTER = """
input_stream: "world" output_stream: "smoothed"
node {
  calculator: "VisibilitySmoothingCalculator"
  input_stream: "LANDMARKS:world" output_stream: "FILTERED_LANDMARKS:steady"
  options { [mediapipe.VisibilitySmoothingCalculatorOptions.ext] { low_pass_filter { alpha: 0.1 } } }
}
node {
  calculator: "LandmarksSmoothingCalculator"
  input_stream: "LANDMARKS:steady" output_stream: "FILTERED_LANDMARKS:smoothed"
  options { [mediapipe.LandmarksSmoothingCalculatorOptions.ext] {
    one_euro_filter { min_cutoff: 0.1 beta: 40 derivate_cutoff: 1 disable_value_scaling: true }
  } }
}
"""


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


class PoseModel:
    """BlazePose's two networks (Bazarevsky et al., arXiv:2006.10204), and MediaPipe's filter.

    MediaPipe's own pipeline joins them so that it follows the first person it detects. Here they are
    separate, so that the caller says where to look.
    """

    def __init__(self) -> None:
        threshold = {"posedetectioncpu__TensorsToDetectionsCalculator.min_score_thresh": _MIN_DETECTION}
        self._detector = _graph(_DETECTOR, calculator_params=threshold)
        self._estimator, self._filter = _graph(_ESTIMATOR), _graph(_FILTER)

    def detect(self, picture: np.ndarray, window: Box) -> list[tuple[float, Crop]]:
        """A score and a crop for each likely person within a window of the picture."""
        part = picture[window.y : window.y + window.height, window.x : window.x + window.width]
        height, width = part.shape[:2]
        found = []
        for detection in self._detector.process(np.ascontiguousarray(part)).detections or ():
            hips, top = (
                (window.x + point.x * width, window.y + point.y * height)
                for point in detection.location_data.relative_keypoints[:2]
            )
            found.append((detection.score[0], Crop(*hips, *top)))
        return found

    def estimate(self, picture: np.ndarray, crop: Crop) -> Body | None:
        """The pose of the person in a crop, if there is one."""
        from mediapipe.framework.formats.rect_pb2 import NormalizedRect

        height, width = picture.shape[:2]
        side = 2 * _CROP_MARGIN * crop.radius
        rect = NormalizedRect(
            x_center=crop.x / width,
            y_center=crop.y / height,
            width=side / width,
            height=side / height,
            rotation=np.arctan2(crop.top_x - crop.x, crop.y - crop.top_y),
        )
        found = self._estimator.process({"image": picture, "rect": rect})
        if not found.world:
            return None
        world = _numbers(found.world)
        points, ends = (_numbers(each)[:, :2] * (width, height) for each in (found.points, found.crop))
        return Body(points, world[:, :3], world[:, 3], Crop(*ends.ravel().tolist()), (width, height))

    def smoothed(self, body: Body) -> Floats:
        """The next (33, 3) joints of the person who is followed, with NaN for those that are not seen."""
        from mediapipe.framework.formats.landmark_pb2 import LandmarkList

        landmarks = LandmarkList()
        for (x, y, z), visibility in zip(body.joints, body.visibility, strict=True):
            landmarks.landmark.add(x=x, y=y, z=z, visibility=visibility)
        values = _numbers(self._filter.process({"world": landmarks}).smoothed)
        return np.where(values[:, 3:] >= MIN_CONFIDENCE, values[:, :3], np.float32("nan"))

    def restart_smoothing(self) -> None:
        self._filter.reset()

    def close(self) -> None:
        for graph in (self._detector, self._estimator, self._filter):
            graph.close()


def _graph(text: str, **options: Any) -> Any:
    import mediapipe.python.solutions.pose  # noqa: F401  It registers the calculators' options.
    from google.protobuf import text_format
    from mediapipe.framework.calculator_pb2 import CalculatorGraphConfig
    from mediapipe.framework.formats import detection_pb2, landmark_pb2, rect_pb2  # noqa: F401
    from mediapipe.python.solution_base import SolutionBase

    return SolutionBase(graph_config=text_format.Parse(text, CalculatorGraphConfig()), **options)


def _numbers(landmarks: Any) -> Floats:
    return np.array([(each.x, each.y, each.z, each.visibility) for each in landmarks.landmark], np.float32)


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
