"""Figures of the skeleton: its joints, the attention between them, and on request a recording."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch

from fedgraph.report.joint_positions import joint_positions
from fedgraph.report.style import COLOURS, GREY, Picture, label, panels
from fedgraph.report.view import RunView
from fedgraph.skeleton import Layout

_LINKS_DRAWN = 20
_NAMES_PER_COLUMN = 26
_SAMPLE_FRAMES = 6


def skeleton_pictures(view: RunView) -> Iterator[Picture]:
    points = joint_positions(view.layout)
    if maps := view.matrices("attention"):
        figure, all_axes = panels(len(maps), height=3.8)
        for axes, (name, attention) in zip(all_axes, maps.items(), strict=True):
            _plot_attention(axes, view.layout, points, attention)
            axes.set_title(label(name))
        caption = (
            f"The {_LINKS_DRAWN} strongest links between different joints, over a few held-out clips of up "
            "to four clients. The most attended joints are largest. Attention does not explain a prediction."
        )
        yield Picture.of(figure, "attention", "Attention on the skeleton", caption)
    yield _layout_picture(view.layout, points)


def sample_picture(clip: np.ndarray, layout: Layout, class_name: str) -> Picture:
    """Evenly spaced frames of an upright (persons, frames, joints, 3) clip, from the front."""
    frames = np.linspace(0, clip.shape[1] - 1, _SAMPLE_FRAMES).round().astype(int)
    figure, all_axes = panels(len(frames), height=2.8)
    present = [person for person in clip if person.any()]
    corners = np.concatenate([person[frames, :, :2].reshape(-1, 2) for person in present])
    for axes, frame in zip(all_axes, frames, strict=True):
        for person, colour in zip(present, COLOURS, strict=False):
            _plot_bones(axes, layout, person[frame, :, :2], colour)
        axes.update_datalim(corners)
        axes.autoscale_view()
    caption = f"One clip of class '{class_name}'. Movement can identify a person: share this with care."
    return Picture.of(figure, "sample", "A recorded sample", caption)


def _plot_bones(axes: Axes, layout: Layout, points: np.ndarray, colour: str) -> None:
    axes.add_collection(
        LineCollection([points[list(bone)] for bone in layout.bones], colors=colour, zorder=1)
    )
    axes.scatter(points[:, 0], points[:, 1], s=6, color=colour)
    axes.set_aspect("equal")
    axes.set_axis_off()


def _plot_attention(axes: Axes, layout: Layout, points: np.ndarray, attention: np.ndarray) -> None:
    _plot_bones(axes, layout, points, GREY)
    between = np.abs(attention) * (1 - np.eye(len(attention)))
    pairs = np.triu(between + between.T)
    strongest = np.argsort(-pairs, axis=None)[: min(_LINKS_DRAWN, np.count_nonzero(pairs))]
    for first, second in zip(*np.unravel_index(strongest, pairs.shape), strict=True):
        # Curved, or the links along one limb would hide each other.
        link = FancyArrowPatch(points[first], points[second], arrowstyle="-", connectionstyle="arc3,rad=0.3")
        link.set(color=COLOURS[1], alpha=0.7, linewidth=2.5 * pairs[first, second] / pairs.max())
        axes.add_patch(link)
    given = between.sum(axis=1)
    sizes = 6 + 50 * (given - given.min()) / (np.ptp(given) or 1)
    axes.scatter(points[:, 0], points[:, 1], s=sizes, color=COLOURS[0], zorder=3)


def _layout_picture(layout: Layout, points: np.ndarray) -> Picture:
    figure, (left, right) = panels(2, height=4.6)
    _plot_bones(left, layout, points, COLOURS[0])
    for joint, point in enumerate(points):
        left.annotate(str(joint), point, xytext=(3, 2), textcoords="offset points", fontsize=7)
    lines = [f"{joint}  {label(name)}" for joint, name in enumerate(layout.joints)][: 3 * _NAMES_PER_COLUMN]
    for column, start in enumerate(range(0, len(lines), _NAMES_PER_COLUMN)):
        text = "\n".join(lines[start : start + _NAMES_PER_COLUMN])
        right.text(0.36 * column, 1, text, va="top", fontsize=8, linespacing=1.35)
    right.set_axis_off()
    caption = f"Layout '{layout.name}'. This is a diagram, and shows no recorded person."
    return Picture.of(figure, "skeleton", "The skeleton", caption)
