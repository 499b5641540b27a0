"""How large a recording may be. Each limit lies far above anything real, and is checked before the work."""

from fedgraph.errors import InputError

MAX_FRAMES = 2_000_000  # 18 hours at 30 frames a second
MAX_POINTS = 2**27  # frames × joints × persons
MAX_PEOPLE_IN_FRAME = 256
MAX_TEXT_BYTES = 2**29
MAX_JSON_BYTES = 2**28  # parsing takes ten times as much memory
MAX_FRAME_BYTES = 2**26


def check_frames(frames: int, name: object) -> None:
    if frames > MAX_FRAMES:
        raise InputError(
            f"{name} spans {frames:,} frames, over the limit of {MAX_FRAMES:,}. "
            "Check its frame numbers, or cut it into parts."
        )


def check_size(frames: int, points_in_frame: int, name: object) -> None:
    check_frames(frames, name)
    if frames * points_in_frame > MAX_POINTS:
        raise InputError(
            f"{name} has {frames:,} frames of {points_in_frame:,} joints, over the limit of "
            f"{MAX_POINTS:,} in all. Cut it into parts."
        )
