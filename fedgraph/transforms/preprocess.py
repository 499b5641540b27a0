"""All of a run's preprocessing as one transform."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fedgraph.config.data import PreprocessConfig
from fedgraph.config.fields import build
from fedgraph.data.graph_clip import GraphClip
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from fedgraph.transforms.base import ClipTransform, generator
from fedgraph.transforms.normalise import normaliser


class Preprocess(ClipTransform):
    """Samples frames, normalises, augments and forms the stream, exactly as a run does.

    Args:
        settings: Keys of the `preprocess` section, such as a `SkeletonDataset`'s `preprocess`.
        training: Sample at random and augment. Otherwise the result is what evaluation sees of a whole clip.
        **changes: Keys that replace those of `settings`. One of the two must give `frames`.
    """

    _streams = ("joint",)

    def __init__(
        self, settings: Mapping[str, Any] | None = None, *, training: bool = False, **changes: Any
    ) -> None:
        self.settings = build(PreprocessConfig, {**(settings or {}), **changes}).resolved({})
        self.training = training
        if self.settings.frames is None:
            raise InputError("Say how many frames the model takes, as in `Preprocess(settings, frames=32)`.")

    def _apply(self, clip: GraphClip) -> GraphClip:
        settings = replace(self.settings, persons=self.settings.persons or len(clip.values))
        rng = generator() if self.training else None
        values = Preprocessor(settings, clip.layout).with_gaps([clip.values], rng)[0]
        return GraphClip(values, normaliser(str(settings.normalise), clip.layout)[1], settings.stream)
