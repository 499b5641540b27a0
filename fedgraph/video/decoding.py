"""Reads a video's pictures, upright and with square pixels, and the time of each."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fedgraph.data.formats.common.frame_numbers import as_rate
from fedgraph.errors import InputError
from fedgraph.video.timing import Timing


class Video:
    """A video file, opened to be read once. Its audio is never decoded.

    Attributes:
        size: The width and height of its pictures, as a player shows them.
        seconds: The time of each frame that has been passed so far.
    """

    def __init__(self, path: Path) -> None:
        import cv2

        # An absolute path cannot be mistaken for a stream's address.
        self._capture = cv2.VideoCapture(str(path.resolve()))
        if not self._capture.isOpened():
            raise InputError(f"{path} is not a video that can be decoded. Convert it to MP4 (H.264).")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store upright video on its side
        get = self._capture.get
        self.path = path
        self.stated_frames = max(int(get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self._stated_fps = as_rate(get(cv2.CAP_PROP_FPS))
        self.seconds: list[float] = []

        # Camcorders store pixels that are not square, which would make a body too thin or too wide.
        across, down = get(cv2.CAP_PROP_SAR_NUM), get(cv2.CAP_PROP_SAR_DEN)
        stretch = across / down if across > 0 and down > 0 else 1
        width, height = get(cv2.CAP_PROP_FRAME_WIDTH), get(cv2.CAP_PROP_FRAME_HEIGHT)
        if get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90:
            self.size = round(width), round(height * stretch)
        else:
            self.size = round(width * stretch), round(height)

    def pictures(self, start: int = 0) -> Iterator[tuple[int, np.ndarray]]:
        """Each frame's number and its RGB picture, from `start` or from where reading stopped."""
        import cv2

        while self._advance():
            if len(self.seconds) > start:
                picture = self._capture.retrieve()[1]
                if picture is None:
                    self.seconds.pop()
                    return
                if picture.shape[1::-1] != self.size:
                    picture = cv2.resize(picture, self.size)
                yield len(self.seconds) - 1, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)

    @property
    def elapsed(self) -> float:
        """The seconds from the first frame to the current one. They are counted if frames have no times."""
        return self.seconds[-1] - self.seconds[0] or (len(self.seconds) - 1) / (self._stated_fps or 30)

    def timing(self) -> Timing:
        """That of the whole video, which is read to its end."""
        while self._advance():
            pass
        if not self.seconds:
            raise InputError(f"No frame of {self.path} can be decoded. Convert it to MP4 (H.264).")
        return Timing.measure(self.seconds, self._stated_fps)

    def _advance(self) -> bool:
        import cv2

        if not self._capture.grab():
            return False
        self.seconds.append(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        return True

    def close(self) -> None:
        self._capture.release()
