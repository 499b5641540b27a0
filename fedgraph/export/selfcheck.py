"""Compares an exported file with `predict`, on generated clips, since a run's folder holds no recording."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.recording import Recording
from fedgraph.data.transforms.gaps import MAX_GAP
from fedgraph.errors import RunError
from fedgraph.prediction.onnx_predictor import OnnxPredictor
from fedgraph.prediction.predictor import Predictor
from fedgraph.skeleton import Layout

# The tolerance is relative, since a sure model gives nearly 0 and 1 even when its input is wrong.
_TOLERANCE, _NEGLIGIBLE = 1e-3, 1e-20
_ADULT_TORSO = 0.45


def largest_difference(exported: OnnxPredictor, predictor: Predictor) -> float:
    """That between the two's probabilities. One that rounding cannot explain is an error."""
    bodies, largest = predictor.description.bodies, 0.0
    for name, clip in trial_clips(predictor.layout, bodies.lengths["torso"] if bodies else _ADULT_TORSO):
        recording = Recording.of_clip(clip, predictor.layout, name)
        recording = replace(recording, max_gap=predictor.description.max_gap)
        (expected,) = predictor.score(recording, [recording.span()]).probabilities
        found = exported.probabilities(clip)
        is_close = np.isclose(found, expected, _TOLERANCE, _NEGLIGIBLE)
        if not is_close.all():
            at = int(is_close.argmin())
            raise RunError(
                f"The export of {predictor.run.path} does not answer as `predict` does, so nothing was "
                f"written. For {name}, it gives '{predictor.classes[at]}' {found[at]:.4g} in place of "
                f"{expected[at]:.4g}. Use `fedgraph predict` with the run's folder."
            )
        largest = max(largest, float(np.abs(found - expected).max()))
    return largest


def trial_clips(layout: Layout, torso: float) -> Iterator[tuple[str, Floats]]:
    """Named clips that between them take every branch of the preprocessing."""
    rng = np.random.default_rng(0)

    def people(count: int, frames: int) -> Floats:
        shape = (count, 1, layout.num_joints, 3)
        phases = rng.uniform(2, 12, shape) * np.linspace(0, 1, frames)[:, None, None] + rng.uniform(
            0, 7, shape
        )
        places = rng.normal(0, 2, (count, 1, 1, 3)) + rng.normal(0, 0.6, shape)
        return (torso * (places + 0.3 * np.sin(phases))).astype(np.float32)

    for frames in (5, 43, 600):
        yield f"a clip of {frames} frames", people(1, frames)
    yield "a 2D clip", people(1, 50) * np.array([1, 1, 0], np.float32)

    clip = people(1, 90)
    clip[rng.random(clip.shape[:3]) < 0.2] = np.nan
    clip[:, :4] = clip[:, 20 : 20 + MAX_GAP] = clip[:, 50 : 52 + MAX_GAP] = clip[:, -3:] = np.nan
    yield "a clip with gaps", clip

    clip = people(1, 37)
    # One joint is kept, in however small a layout.
    clip[:, :, rng.permutation(layout.num_joints)[: layout.num_joints // 2]] = np.nan
    yield "a clip that lacks half of the joints", clip

    clip = people(4, 71)
    clip[0] = clip[1, :25] = clip[2, 40:] = np.nan
    yield "a clip of people who come and go", clip
