"""Transforms that bring clips to one shape, so that they can share a batch."""

from dataclasses import replace

from fedgraph.data.graph_clip import GraphClip
from fedgraph.data.transforms.persons import persons_seen, with_persons
from fedgraph.data.transforms.sampling import SAMPLERS, blend, neighbours, usable_frames
from fedgraph.transforms.base import ClipTransform, checked, generator


class SampleFrames(ClipTransform):
    """Resamples the frames that have a person in them to a fixed number.

    Args:
        frames: That number.
        sampling: `uniform`, `random`, `stgat` or `freqmixformer`, as for `preprocess.sampling`.
        training: Draw the frames at random, as in training. Otherwise they are those of evaluation.
    """

    def __init__(self, frames: int, sampling: str = "uniform", training: bool = False) -> None:
        self.frames: int = checked("frames", frames)
        self.sampling: str = checked("sampling", sampling)
        self.training = training

    def _apply(self, clip: GraphClip) -> GraphClip:
        usable = usable_frames(persons_seen(clip.values))
        positions = SAMPLERS[self.sampling](len(usable), self.frames, generator() if self.training else None)
        pairs, weights = neighbours(clip.values, usable, positions)
        earlier, later = pairs[None, :, : self.frames], pairs[None, :, self.frames :]
        return replace(clip, values=blend(earlier, later, weights[None])[0])


class KeepPersons(ClipTransform):
    """Keeps the first `persons` persons, and adds absent ones to a clip that has fewer."""

    def __init__(self, persons: int) -> None:
        self.persons: int = checked("persons", persons)

    def _apply(self, clip: GraphClip) -> GraphClip:
        return replace(clip, values=with_persons(clip.values, self.persons))
