"""Draws a clip as a strip of frames or an animation, with a chart of when each track is visible."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from fedgraph.report.style import COLOURS, GREY
from fedgraph.skeleton import Layout

STRIP_FRAMES = 8
MAX_GIF_FRAMES = 120
_FRAME_MILLISECONDS = 40


@dataclass(frozen=True)
class ClipView:
    """(tracks, frames, joints, 3) with NaN for what is missing. The first `kept` tracks reach the model."""

    tracks: np.ndarray
    layout: Layout
    kept: int
    title: str

    @cached_property
    def points(self) -> np.ndarray:
        """(tracks, frames, joints, 2): across, and up."""
        up = "xyz".index(self.layout.up[-1])
        sign = -1 if self.layout.up.startswith("-") else 1
        return np.stack([self.tracks[..., int(up == 0)], sign * self.tracks[..., up]], axis=-1)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lower and upper corner of the picture. A few stray joints may fall outside it."""
        low, high = np.nanpercentile(self.points.reshape(-1, 2), (0.05, 99.95), axis=0)
        margin = 0.06 * (high - low).max() or 1
        return np.array([low - margin, high + margin])

    def colour(self, track: int) -> str:
        return COLOURS[track % len(COLOURS)] if track < self.kept else GREY

    def sampled_frames(self, count: int) -> list[int]:
        length = self.tracks.shape[1]
        return np.linspace(0, length - 1, min(count, length)).round().astype(int).tolist()


def draw_skeleton(axes: Axes, layout: Layout, points: np.ndarray, colour: str) -> Sequence[Artist]:
    """One pose, from (joints, 2). A missing joint is left out with its bones."""
    ends = points[np.array(layout.bones, dtype=int).reshape(-1, 2)]
    path = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    bones = axes.plot(*path.T, color=colour, linewidth=1.4)
    return bones + axes.plot(*points.T, ".", color=colour, markersize=3)


def strip_figure(view: ClipView) -> Figure:
    """Evenly spaced frames, side by side."""
    frames = view.sampled_frames(STRIP_FRAMES)
    across, up = view.bounds[1] - view.bounds[0]
    columns = len(frames) if across < 0.9 * up else min(len(frames), 4)
    rows = -(len(frames) // -columns)
    row_height = min(12 / columns * up / across, 3.5) + 0.3
    chart_height = _chart_height(view)
    figure = Figure(figsize=(12, rows * row_height + chart_height + 1), dpi=110)
    parts = figure.add_gridspec(2, 1, height_ratios=[rows * row_height, chart_height + 0.6])
    poses, chart = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])
    for position, frame in enumerate(frames, 1):
        axes = _pose_axes(poses.add_subplot(rows, columns, position), view)
        axes.set_title(f"frame {frame}")
        _draw_frame(axes, view, frame)
    _draw_presence(chart.add_subplot(), view)
    figure.suptitle(view.title)
    return figure


def write_gif(view: ClipView, stream: IO[bytes]) -> None:
    """The clip at 25 frames a second. A long one skips frames, and plays faster."""
    chart_height = _chart_height(view)
    figure = Figure(figsize=(6, 5 + chart_height), dpi=80)
    axes, chart = figure.subplots(2, 1, height_ratios=[4, chart_height])
    _pose_axes(axes, view)
    _draw_presence(chart, view)
    figure.suptitle(view.title, fontsize=10)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    frames, images = view.sampled_frames(MAX_GIF_FRAMES), []
    for frame in frames:
        canvas.restore_region(background)
        for artist in (*_draw_frame(axes, view, frame), chart.axvline(frame, color="black", linewidth=1)):
            figure.draw_artist(artist)
            artist.remove()
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    duration = _FRAME_MILLISECONDS * min(round(view.tracks.shape[1] / len(frames)), 3)
    images[0].save(stream, "GIF", save_all=True, append_images=images[1:], duration=duration, loop=0)


def _chart_height(view: ClipView) -> float:
    return 0.1 + 0.22 * len(view.tracks)


def _pose_axes(axes: Axes, view: ClipView) -> Axes:
    axes.set(xlim=view.bounds[:, 0], ylim=view.bounds[:, 1], aspect="equal")
    axes.set_axis_off()
    return axes


def _draw_frame(axes: Axes, view: ClipView, frame: int) -> list[Artist]:
    return [
        artist
        for track in reversed(range(len(view.tracks)))  # kept tracks on top
        for artist in draw_skeleton(axes, view.layout, view.points[track, frame], view.colour(track))
    ]


def _draw_presence(axes: Axes, view: ClipView) -> None:
    count, length = view.tracks.shape[:2]
    names = []
    for track, seen in enumerate(np.isfinite(view.tracks[..., 0]).any(axis=2)):
        periods = np.flatnonzero(np.diff(seen, prepend=False, append=False)).reshape(-1, 2)
        bars = [(first - 0.5, end - first) for first, end in periods]
        axes.broken_barh(bars, (track - 0.35, 0.7), color=view.colour(track))
        names.append(f"track {track + 1}, {'kept' if track < view.kept else 'dropped'}")
    axes.set_yticks(range(count), names, fontsize=9)
    axes.set(xlim=(-0.5, length - 0.5), ylim=(count - 0.5, -0.5), xlabel="Frame of the clip")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
