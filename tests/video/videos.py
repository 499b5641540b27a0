"""Makes small videos from the real ones."""

import struct
from contextlib import closing, contextmanager
from itertools import islice

import numpy as np
import pytest

from fedgraph.video.decoding import Video


def pictures_of(source, count, step=1):
    """At a third of the size."""
    import cv2

    with closing(Video(source)) as video:
        chosen = islice(video.pictures(), 0, count * step, step)
        return [cv2.resize(picture, (360, 640), interpolation=cv2.INTER_AREA) for _, picture in chosen]


def write_video(path, pictures, fps=30):
    import cv2

    codec = cv2.VideoWriter.fourcc(*("mp4v" if path.suffix == ".mp4" else "MJPG"))
    writer = cv2.VideoWriter(str(path), codec, fps, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(np.ascontiguousarray(picture[..., ::-1]))
    writer.release()
    return path


def tag_as_turned(path):
    """Tell players to turn an MP4's pictures clockwise, as a phone does."""
    content = bytearray(path.read_bytes())
    matrix = content.rindex(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -(1 << 16), 0)
    path.write_bytes(content)


def vary_rate(path):
    """Show the first half of an MP4's frames for half as long, and the others for half as long again."""
    content = bytearray(path.read_bytes())
    table = content.rindex(b"stts") + 8
    _, count, duration = struct.unpack_from(">3I", content, table)
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stts"):
        at = content.rindex(box) - 4
        struct.pack_into(">I", content, at, struct.unpack_from(">I", content, at)[0] + 8)
    content[table : table + 12] = struct.pack(
        ">5I", 2, count // 2, duration // 2, count // 2, duration * 3 // 2
    )
    path.write_bytes(content)


@contextmanager
def interrupted_at(frame):
    pictures = Video.pictures

    def interrupted(self, start):
        yield from islice(pictures(self, start), frame - start)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Video, "pictures", interrupted)
        with pytest.raises(KeyboardInterrupt):
            yield
