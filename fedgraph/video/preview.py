"""One picture of a few frames, with the followed skeleton and the other people drawn over the video."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from fedgraph.data.formats.extracted import LAYOUT
from fedgraph.errors import InputError
from fedgraph.files import replacing
from fedgraph.skeleton import get_layout
from fedgraph.video.body import Box
from fedgraph.video.decoding import Video
from fedgraph.video.sightings import Sightings, Snapshot

_PANEL_SIDE = 800
_FOLLOWED, _GUESSED, _OTHER, _TEXT = (0, 230, 255), (150, 150, 150), (255, 170, 0), (255, 255, 255)


def preview_path(skeleton: Path) -> Path:
    """In a folder beside the skeletons' own, so that sharing that one shares no face."""
    out = skeleton.parent.resolve()
    return out.with_name(f"{out.name}-previews") / f"{skeleton.stem}.png"


def write_preview(source: Path, sightings: Sightings, path: Path) -> None:
    import cv2

    crowd = [sightings.crowd] if sightings.crowd else []
    snapshots = {each["frame"]: each for each in (*sightings.snapshots[: 4 - len(crowd)], *crowd)}
    snapshots |= {each["frame"]: each for each in sightings.snapshots[3:] if len(snapshots) < 4}
    snapshots = snapshots or {0: Snapshot(frame=0, box=None, points=[], others=[])}
    with closing(Video(source)) as video:
        panels = [_panel(next(video.pictures(frame))[1], snapshots[frame]) for frame in sorted(snapshots)]
    columns = len(panels) if video.size[0] < video.size[1] else min(len(panels), 2)
    panels += [np.zeros_like(panels[0])] * (-len(panels) % columns)
    sheet = np.vstack([np.hstack(panels[at : at + columns]) for at in range(0, len(panels), columns)])
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(cv2.imencode(".png", sheet[..., ::-1])[1].tobytes())
    except OSError as error:
        raise InputError(
            f"Cannot write the preview {path}: {error.strerror}. Move the --out folder into one that you can "
            "write to, and repeat the command with its new path."
        ) from None


def _panel(picture: np.ndarray, snapshot: Snapshot) -> np.ndarray:
    import cv2

    height, width = picture.shape[:2]
    scale = _PANEL_SIDE / max(width, height)
    panel = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    points = [(round(x * scale), round(y * scale)) for x, y, _ in snapshot["points"]]
    for start, end in get_layout(LAYOUT).bones if points else ():
        is_seen = snapshot["points"][start][2] and snapshot["points"][end][2]
        for colour, thickness in (((0, 0, 0), 4), (_FOLLOWED if is_seen else _GUESSED, 2)):
            cv2.line(panel, points[start], points[end], colour, thickness, cv2.LINE_AA)
    boxes = [(Box(*box), _OTHER, "") for box in snapshot["others"]]
    boxes += [(Box(*snapshot["box"]), _FOLLOWED, "followed: ")] if snapshot["box"] else []
    for box, colour, words in boxes:
        x, y, across, down = (round(each * scale) for each in box)
        cv2.rectangle(panel, (x, y), (x + across, y + down), colour, 1)
        _label(panel, f"{words}{box}", x, y + down + 18, colour)
    _label(panel, f"frame {snapshot['frame']}, {width} x {height}", 0, 0, _TEXT)
    return panel


def _label(panel: np.ndarray, text: str, x: int, y: int, colour: Sequence[int]) -> None:
    """Text on black, moved into the panel if it would stick out."""
    import cv2

    (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    x, y = max(min(x, panel.shape[1] - width - 6), 0), min(max(y, 18), panel.shape[0])
    cv2.rectangle(panel, (x, y - 18), (x + width + 6, y), (0, 0, 0), cv2.FILLED)
    cv2.putText(panel, text, (x + 3, y - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
